# shellcheck shell=bash disable=SC2034
# Sourced by the Gaudi2 specs: SERVERS is the number of addresses in HOSTS_FILE, unless it is given.
if [[ -n ${HOSTS_FILE-} ]]; then
  SERVERS=${SERVERS:-$(grep -c '^[[:space:]]*[^#[:space:]]' "$HOSTS_FILE")} || {
    echo "HOSTS_FILE must name a file with one address a line." >&2
    return 1
  }
else
  SERVERS=${SERVERS:-1}
fi
