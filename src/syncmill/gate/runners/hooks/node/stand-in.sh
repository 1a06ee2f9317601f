# Starts the real `node` with the hooks in NODE_OPTIONS, which a script may have replaced.
# node.py writes the first line and the settings above this text.

# Leave PATH, or a version manager's own stand-in could start this one again, for ever.
syncmill_path=":$PATH:"
while :; do
    case $syncmill_path in
    *":$syncmill_own_folder:"*)
        syncmill_path="${syncmill_path%%":$syncmill_own_folder:"*}:${syncmill_path#*":$syncmill_own_folder:"}"
        ;;
    *) break ;;
    esac
done
syncmill_path=${syncmill_path#:}
PATH=${syncmill_path%:}

case ${NODE_OPTIONS-} in
*"$syncmill_option"*) ;;
*) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }$syncmill_option" ;;
esac

# Under its permission model, Node would refuse to read the hooks and exit.
case " $NODE_OPTIONS $* " in
*" --permission "* | *" --experimental-permission "*)
    NODE_OPTIONS="${NODE_OPTIONS%%"$syncmill_option"*}${NODE_OPTIONS#*"$syncmill_option"}"
    ;;
esac

if command -v node >/dev/null; then
    exec node "$@"
fi
exec "$syncmill_usual_node" "$@"
