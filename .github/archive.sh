#!/bin/sh
# Packs a built binary into a release archive, with the licence and shell completions.
# Usage: .github/archive.sh BINARY ARCHIVE.tar.gz
set -eu

usage="usage: $0 BINARY ARCHIVE.tar.gz"
binary=${1:?$usage}
archive=${2:?$usage}
root=$(dirname "$0")/..
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

install -m 755 "$binary" "$stage/toolgate"
install -m 644 "$root/LICENSE" "$stage/LICENSE"
mkdir "$stage/completions"
"$stage/toolgate" completions bash >"$stage/completions/toolgate.bash"
"$stage/toolgate" completions zsh >"$stage/completions/_toolgate"
"$stage/toolgate" completions fish >"$stage/completions/toolgate.fish"

mkdir -p "$(dirname "$archive")"
tar --create --gzip --file "$archive" --sort=name --owner=0 --group=0 --numeric-owner \
    --directory "$stage" toolgate LICENSE completions
