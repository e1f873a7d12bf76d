#compdef berth berthd

local name=berthd
if [[ $service == berth ]]; then
  local -a berth_commands=(
    # @COMMANDS@
  )
  if ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then
    if [[ $PREFIX == -* ]]; then
      compadd -- --help --version
    else
      _describe command berth_commands
    fi
    return
  fi
  shift words
  ((CURRENT--))
  name=$words[1]
fi

case $name in
  # @FLAGS@
esac
