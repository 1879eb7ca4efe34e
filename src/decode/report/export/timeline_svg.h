#ifndef DECODE_REPORT_EXPORT_TIMELINE_SVG_H
#define DECODE_REPORT_EXPORT_TIMELINE_SVG_H

#include "decode/profile/profile.h"

#include <stdio.h>

/* The heap and the RSS over time, as an <svg> element that page.css styles. */
void timeline_svg_write(FILE *out, const struct profile *profile);

#endif
