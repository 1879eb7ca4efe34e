# The source tarball, the Debian package, and what is installed besides the programs.
UNIT_FOLDER ?= $(PREFIX)/lib/systemd/system
ZSH_FOLDER ?= $(PREFIX)/share/zsh/site-functions
RELEASE := tapline-$(VERSION)

.PHONY: dist deb install-integration

# Holds what is committed, and so no stray file.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(RELEASE)/ -o $(BUILD)/$(RELEASE).tar.gz HEAD

# In an unpacked tarball, `dpkg-buildpackage -b` does the same. It works in a temporary folder
# because debhelper fails under a path with a space.
deb: dist
	@scripts/install-packages build deb
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	tar -xzf $(BUILD)/$(RELEASE).tar.gz -C "$$work"; \
	(cd "$$work/$(RELEASE)" && env -u MAKEFLAGS -u BUILD -u PREFIX dpkg-buildpackage -b --no-sign); \
	mv "$$work"/*.deb $(BUILD)/

install: install-integration
install-integration:
	packaging/write-unit $(call quote,$(PREFIX)) | \
		install -D -m 644 /dev/stdin $(call quote,$(DESTDIR)$(UNIT_FOLDER))/taplined.service
	install -D -m 644 packaging/tapline.zsh $(call quote,$(DESTDIR)$(ZSH_FOLDER))/_tapline
	install -D -m 644 packaging/tapline.bash $(INSTALLED)/share/bash-completion/completions/tapline
	ln -sf tapline $(INSTALLED)/share/bash-completion/completions/taplined
