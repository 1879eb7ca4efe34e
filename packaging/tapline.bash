# Completion for bash. The candidates come from `tapline complete`.
_tapline() {
    local cur prev words cword split
    _init_completion -s -n : || return
    local before=("${words[@]:1:cword-1}") lines
    [[ $split == true ]] && before+=("$prev")
    mapfile -t lines < <(command tapline complete "${before[@]}" "$cur" 2>/dev/null)
    COMPREPLY=("${lines[@]:1}")
    COMPREPLY=("${COMPREPLY[@]%%:*}")
    case ${lines[0]-} in
    files) _filedir ;;
    program*) _command_offset "$((${lines[0]#* } + ${#COMP_WORDS[@]} - ${#words[@]}))" ;;
    esac
}

complete -F _tapline tapline
complete -F _longopt taplined
