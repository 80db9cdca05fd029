#!/usr/bin/env bash
# need.sh java|chromium|venv: install it if it is missing and we may; otherwise print the command that does.
set -euo pipefail

case $1 in
  java)
    present() {
      local major
      major=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
      [ "${major:-0}" -ge 25 ]
    }
    what="Java 25 or later (in JAVA_HOME, if that is set)"
    apt=openjdk-25-jre-headless dnf=java-25-openjdk-headless brew="--cask temurin@25" ;;
  chromium)
    present() { command -v chromium; }
    what="chromium on PATH, for the tests of the report"
    apt=chromium dnf=chromium brew="--cask chromium" ;;
  venv)
    present() { python3 -c 'import ensurepip'; }
    what="uv, or Python's venv module to install it with"
    apt=python3-venv dnf=python3-pip brew=python ;;
esac
present >/dev/null 2>&1 && exit

sudo=$([ "$(id -u)" = 0 ] || echo "sudo ")
if command -v apt-get >/dev/null; then
  install="${sudo}apt-get update -q && ${sudo}apt-get install -y -q --no-install-recommends $apt"
elif command -v dnf >/dev/null; then
  install="${sudo}dnf install -y $dnf"
else
  sudo="" install="brew install $brew"
fi

if [ -z "$sudo" ] || sudo -n true 2>/dev/null; then
  echo "Installing $what: $install"
  DEBIAN_FRONTEND=noninteractive bash -c "$install" && present >/dev/null 2>&1 && exit
fi
printf 'jarua needs %s. Install it with\n  %s\nand run make again.\n' "$what" "$install" >&2
exit 1
