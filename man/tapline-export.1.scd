tapline-export(1)

# NAME

tapline export - write a profile for other tools, or as a page to look at

# SYNOPSIS

*tapline export* [*--format* _FORMAT_] [*--metric* _FIELD_] [*--base* _TARGET_]
\[*-o* _FILE_] [_TARGET_]
