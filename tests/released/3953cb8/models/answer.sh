case "$1" in
  *"BREAK a."*) echo "wrong" ;;
  *) printf 'right, given %s and %s and %s\n' "$1" "$2" "$3" ;;
esac
