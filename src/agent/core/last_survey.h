/* Surveys resident memory at exit, which is too late for the daemon to do it. */
#ifndef AGENT_CORE_LAST_SURVEY_H
#define AGENT_CORE_LAST_SURVEY_H

/* Has the survey made even if the process turns out brief and small. Children inherit this. */
void last_survey_require(void);

#endif
