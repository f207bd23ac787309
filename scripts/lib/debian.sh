# shellcheck shell=bash
# Packages of other Debian releases, through an apt state of our own in the cache.

debian_triplet=$(uname -m)-linux-gnu

# The Debian mirror that this machine already uses. Empty on Ubuntu.
debian_mirror() {
  if [[ -n ${RBSAMPLE_DEBIAN_MIRROR:-} ]]; then
    echo "$RBSAMPLE_DEBIAN_MIRROR"
  elif command -v apt-get >/dev/null; then
    apt-get indextargets --format "\$(REPO_URI)" 'Label: Debian' | sed -n 1p
  fi
}

# debian_apt TYPE RELEASE ARG...: runs apt-get on one `deb` or `deb-src` source.
# RELEASE may name an architecture, as in trixie:arm64.
debian_apt() (
  local state=$RBSAMPLE_CACHE/apt/$1-${2/:/-}
  local options=(
    -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache"
    -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none"
    -o "Dir::Etc::PreferencesParts=$state/none" -o Acquire::Languages=none
    -o "APT::Sandbox::User=$(id -un)"
  )
  [[ $2 != *:* ]] || options+=(-o "APT::Architecture=${2#*:}" -o "APT::Architectures=${2#*:}")
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$state/none"
  # Another fetch may want the same source, and apt fails rather than waits.
  exec 8>"$state/turn"
  flock 8
  : >"$state/status"
  echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) ${2%:*} main" \
    >"$state/sources.list"
  shift 2
  quietly apt-get "${options[@]}" update
  quietly apt-get "${options[@]}" "$@"
)

# debian_unpack RELEASE PACKAGE... FOLDER: their files, without the services that they would start.
debian_unpack() {
  local package
  mkdir -p "${*: -1}"
  cd "${*: -1}" || return
  debian_apt deb "$1" download "${@:2:$#-2}"
  for package in *.deb; do
    dpkg-deb -x "$package" .
  done
  rm ./*.deb
}

# debian_loader ROOT: the command that runs a program with the libc and libraries under ROOT.
debian_loader() {
  local system=$1/usr/lib/$debian_triplet early=$1/lib/$debian_triplet loaders
  # Before Debian 13, the loader and libc are outside /usr.
  [[ -e $early/libc.so.6 ]] || early=$system
  loaders=("$early"/ld-linux-*.so.*)
  echo "\"${loaders[0]}\" --library-path \"$early:$system\""
}

# debian_ruby RELEASE SERIES FOLDER: that release's own Ruby, run through its own loader and libc.
debian_ruby() {
  local release=$1 series=$2 folder=$3 package
  mkdir -p "$folder/bin" "$folder/root" "$folder/debs"
  if grep -qx "VERSION_CODENAME=$release" /etc/os-release && [[ -x /usr/bin/ruby$series ]]; then
    ln -s "/usr/bin/ruby$series" "$folder/bin/ruby"
    return
  fi
  cd "$folder/debs" || return
  debian_apt deb "$release" download "ruby$series" "libruby$series" \
    libc6 libcrypt1 libgcc-s1 libgmp10 zlib1g
  for package in *.deb; do
    dpkg-deb -x "$package" ../root
  done
  cd .. && rm -r debs

  local system=$folder/root/usr/lib/$debian_triplet
  cat >bin/ruby <<WRAPPER
#!/bin/sh
exec $(debian_loader "$folder/root") \\
  "$folder/root/usr/bin/ruby$series" --disable-gems \\
  -I "$folder/root/usr/lib/ruby/$series.0" -I "$system/ruby/$series.0" "\$@"
WRAPPER
  chmod +x bin/ruby
}

# debian_gems RELEASE SERIES PACKAGE... FOLDER: those with all that they need, and a `ruby` for them.
debian_gems() {
  local release=$1 series=$2 folder=${*: -1} package
  mkdir -p "$folder/bin" "$folder/debs/partial"
  debian_apt deb "$release" -o "Dir::Cache::archives=$folder/debs" \
    install -y --download-only --no-install-recommends "${@:3:$#-3}"
  for package in "$folder"/debs/*.deb; do
    dpkg-deb -x "$package" "$folder/root"
  done
  rm -r "$folder/debs"

  local usr=$folder/root/usr system=$folder/root/usr/lib/$debian_triplet
  # The folders that are compiled into it hold this machine's own libraries.
  echo "\$LOAD_PATH.reject! { |path| path.start_with?('/usr/lib/') }" >"$folder/isolate.rb"
  cat >"$folder/bin/ruby" <<WRAPPER
#!/bin/sh
export GEM_HOME="$usr/lib/ruby/gems/$series.0"
export GEM_PATH="$usr/share/rubygems-integration/all:$system/rubygems-integration/$series.0"
export GEM_PATH="\$GEM_PATH:$usr/share/rubygems-integration/$series.0"
export RUBYLIB="$usr/lib/ruby/vendor_ruby:$system/ruby/vendor_ruby/$series.0"
export RUBYLIB="\$RUBYLIB:$usr/lib/ruby/$series.0:$system/ruby/$series.0"
exec $(debian_loader "$folder/root") "$usr/bin/ruby$series" -r "$folder/isolate.rb" "\$@"
WRAPPER
  chmod +x "$folder/bin/ruby"
}
