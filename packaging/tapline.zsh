#compdef tapline taplined
# The candidates come from `tapline complete`.
if [[ $service == taplined ]]; then
    _gnu_generic
    return
fi

local -a before lines candidates
before=("${(@Q)words[2,CURRENT-1]}")
compset -P '--[a-z-]##=' && before+=("${IPREFIX%=}")
lines=("${(@f)$(command tapline complete "${before[@]}" "$PREFIX" 2>/dev/null)}")
candidates=("${(@)lines[2,-1]}")
if [[ $lines[1] == program* ]]; then
    local skipped=${lines[1]#* }
    shift $skipped words
    ((CURRENT -= skipped))
    _normal
    return
fi

local result=1
_describe tapline candidates && result=0
[[ $lines[1] == files ]] && _files && result=0
return result
