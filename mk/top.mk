CLIENT_LIBS += -lncursesw -ltinfo
