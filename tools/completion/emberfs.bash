# shellcheck shell=bash
# Bash completion for emberfs and emberfsd. Every word comes from the program's own --help. File
# names are left to readline, which quotes them.

# Sets commands, operands and options (name to placeholder) from a --help.
_emberfs_read_help() {
        local line section IFS=' '
        local usage='^Usage: [a-z]+ (.*)' command='^  ([a-z]+ )?([a-z]+) +[A-Z]'
        local option='^  (--[a-z-]+) ([^ ]*)'

        commands=() operands=() options=()
        while IFS= read -r line; do
                if [[ $line =~ $usage ]]; then
                        read -ra operands <<<"${BASH_REMATCH[1]}"
                elif [[ $line == [A-Z]*: ]]; then
                        section=$line
                elif [[ $line =~ $option ]]; then
                        options[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
                elif [[ ${section-} == Commands: && $line =~ $command ]]; then
                        commands+=("${BASH_REMATCH[2]}")
                fi
        done < <("$@" --help 2>/dev/null)
}

_emberfs_offer() {
        local word

        for word; do
                if [[ $word == "$typed"* ]]; then
                        COMPREPLY+=("$word")
                fi
        done
}

# In a placeholder such as always|TIME|never, a word in lower case stands for itself.
_emberfs_offer_placeholder() {
        local choice choices

        IFS='|' read -ra choices <<<"${1//[].[]/}"
        for choice in "${choices[@]}"; do
                case $choice in
                DIR | SOURCE | MOUNTPOINT) compopt -o dirnames ;;
                PATH | FILE | LIST) compopt -o default ;;
                *[![:lower:]]*) ;;
                *) _emberfs_offer "$choice" ;;
                esac
        done
}

_emberfs() {
        local program=("${1/#\~\//$HOME/}") typed=$2 commands operands word at
        local wanted='' count=0 only_operands=''
        local -A options

        COMPREPLY=()
        _emberfs_read_help "${program[@]}"
        for ((at = 1; at < COMP_CWORD && ${#commands[@]}; at++)); do
                word=${COMP_WORDS[at]}
                [[ $(printf ' %s ' "${commands[@]}") == *" $word "* ]] || return 0
                program+=("$word")
                _emberfs_read_help "${program[@]}"
        done
        # The usage line repeats the command's own words.
        operands=("${operands[@]:at-1}")

        for (( ; at < COMP_CWORD; at++)); do
                word=${COMP_WORDS[at]}
                if [[ $word == = ]]; then
                        wanted=${wanted:-yes|no}
                elif [[ $wanted ]]; then
                        wanted=''
                elif [[ $only_operands || $word != --* ]]; then
                        count=$((count + 1))
                elif [[ $word == -- ]]; then
                        only_operands=yes
                else
                        wanted=${options[$word]-}
                fi
        done
        if [[ ${COMP_WORDS[COMP_CWORD]-} == = ]]; then
                wanted=${wanted:-yes|no}
        fi

        if [[ $wanted ]]; then
                _emberfs_offer_placeholder "$wanted"
        elif [[ $typed == -* && ! $only_operands ]]; then
                _emberfs_offer "${!options[@]}" --help
                ((${#program[@]} > 1)) || _emberfs_offer --version
        elif ((${#commands[@]})); then
                _emberfs_offer "${commands[@]}"
        elif [[ ${operands[0]-} == *...* ]]; then
                _emberfs_offer_placeholder "${operands[0]}"
        elif [[ ${operands[count]-} != '[options]' ]]; then
                _emberfs_offer_placeholder "${operands[count]-}"
        fi
}

complete -F _emberfs emberfs emberfsd
