# Completion of berth and berthd. It needs bash 4, and uses bash-completion if that is loaded.
# shellcheck shell=bash

# Sets the caller's `flags`, with what follows each, and `operand`.
_berth_syntax() {
  case $1 in
  # @FLAGS@
  esac
}

# Sets the caller's `words`, up to the cursor, and `starts`, their places in COMP_WORDS.
# bash splits a word at = and :, and this joins the pieces again.
_berth_words() {
  local at piece line=${COMP_LINE:0:COMP_POINT}
  for ((at = 0; at <= COMP_CWORD; at++)); do
    if ((at == 0)) || [[ $line == [[:space:]]* ]]; then words+=("") starts+=("$at"); fi
    line=${line#"${line%%[![:space:]]*}"}
    piece=${COMP_WORDS[at]}
    ((at < COMP_CWORD)) || piece=$line
    words[${#words[@]} - 1]+=$piece
    line=${line:${#piece}}
  done
}

# Offers what is of the kind $1 and starts with $2.
_berth_offer() {
  case $1 in
  words*) mapfile -t COMPREPLY < <(compgen -W "${1#words}" -- "$2") ;;
  file | script) compopt -o default ;;
  directory) compopt -o dirnames ;;
  command)
    compopt -o default -o filenames
    mapfile -t COMPREPLY < <(compgen -c -- "$2"; compgen -f -X '!*.py' -- "$2")
    ;;
  esac
}

_berth() {
  local -A flags=()
  local words=() starts=() operand=none at=1 ended=
  COMPREPLY=()
  _berth_words
  local last=$((${#words[@]} - 1))
  local word=${words[last]}
  if [[ ${1##*/} == berthd ]]; then
    _berth_syntax berthd
  elif ((last == 1)) || [[ $last == 2 && ${words[1]} == help ]]; then
    _berth_offer "words @COMMANDS@ help --help --version" "$word"
    return
  else
    _berth_syntax "${words[at++]}"
  fi

  for (( ; at < last; at++)); do
    if [[ -z $ended && ${words[at]} == -- ]]; then
      ended=yes
    elif [[ -z $ended && ${words[at]} == -?* ]]; then
      local kind=${flags[${words[at]//_/-}]:-switch}
      [[ $kind == switch ]] || ((++at < last)) || { _berth_offer "$kind" "$word" && return; }
    elif [[ $operand == command || $operand == script ]]; then
      break
    fi
  done

  if ((at < last)); then
    if [[ $operand == command ]] && declare -F _command_offset >/dev/null; then
      _command_offset "${starts[at]}"
    else
      _berth_offer file "$word"
    fi
  elif [[ -z $ended && $word == --*=* ]]; then
    local flag=${word%%=*}
    _berth_offer "${flags[${flag//_/-}]:-}" "${word#*=}"
  elif [[ -z $ended && ($word == -* || $operand == none) ]]; then
    _berth_offer "words ${!flags[*]}" "${word//_/-}"
  else
    _berth_offer "$operand" "$word"
  fi
}

complete -F _berth berth berthd
