# shellcheck shell=bash
# Building for another processor: clang, and a root with that processor's libraries from Debian 12.
# ARCHITECTURE is Debian's name for it. This needs common.sh and debian.sh.

# cross_cpu ARCHITECTURE: its name in `uname -m`.
cross_cpu() {
  case $1 in
    amd64) echo x86_64 ;;
    arm64) echo aarch64 ;;
    *) die "rbsample does not run on '$1'. It runs on amd64 and arm64." ;;
  esac
}

# cross_unpack DEB FOLDER: the files, and what dpkg-query needs to say whose they are.
cross_unpack() {
  local database=$2/var/lib/dpkg
  mkdir -p "$database/info"
  dpkg-deb --fsys-tarfile "$1" | tar -xv -C "$2" | sed 's,^\.,,; s,/$,,; /^$/d' \
    >"$database/info/$(dpkg-deb -f "$1" Package).list"
  printf '%s\nStatus: install ok installed\n\n' \
    "$(dpkg-deb -f "$1" Package Source Version Architecture Maintainer Description)" \
    >>"$database/status"
}

# cross_sysroot ARCHITECTURE: fills its root in the cache, unless that has today's list of libraries.
cross_sysroot() {
  local folder=$RBSAMPLE_CACHE/sysroots/$1 libraries file
  mapfile -t libraries < <(grep -e '-dev$' "${root:?}/scripts/packages/build")
  libraries+=(libgcc-12-dev)
  ! grep -sqxF "${libraries[*]}" "$folder/.complete" || return 0
  [[ -n $(debian_mirror) ]] ||
    die "the libraries for $1 come from Debian. Set RBSAMPLE_DEBIAN_MIRROR to one of its mirrors."

  say "Fetching the libraries for $1"
  rm -rf "$folder"
  mkdir -p "$folder/debs/partial"
  debian_apt deb "bookworm:$1" -o "Dir::Cache::archives=$folder/debs" \
    install -y --download-only --no-install-recommends "${libraries[@]}"
  for file in "$folder"/debs/*.deb; do
    cross_unpack "$file" "$folder"
  done
  rm -r "$folder/debs"
  # These would lead out of the root, to this machine's own libraries.
  while read -r file; do
    ln -sfnr "$folder$(readlink "$file")" "$file"
  done < <(find "$folder" -type l -lname '/*')
  echo "${libraries[*]}" >"$folder/.complete"
}

# cross_compiler ARCHITECTURE: the command.
cross_compiler() {
  local sysroot=$RBSAMPLE_CACHE/sysroots/$1
  echo "clang --target=$(cross_cpu "$1")-linux-gnu --sysroot=$sysroot --gcc-toolchain=$sysroot/usr"
}

# cross_file ARCHITECTURE: what Meson must know.
cross_file() {
  local cpu
  cpu=$(cross_cpu "$1")
  cat <<INI
[constants]
root = '$RBSAMPLE_CACHE/sysroots/$1'
triplet = '$cpu-linux-gnu'
[binaries]
c = ['$(cross_compiler "$1" | sed "s/ --/', '--/g")']
ar = triplet + '-ar'
strip = triplet + '-strip'
pkgconfig = 'pkg-config'
[properties]
sys_root = root
pkg_config_libdir = [root / 'usr/lib' / triplet / 'pkgconfig', root / 'usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
INI
}

# cross_build ARCHITECTURE: the static binary and its notices, in build-ARCHITECTURE/.
cross_build() {
  local folder=$root/build-$1
  install_packages build "cross-$1"
  cross_sysroot "$1"
  say "Building in build-$1/"
  if [[ ! -f $folder/build.ninja ]]; then
    mkdir -p "$folder"
    cross_file "$1" >"$folder/cross.ini"
    # The native build is the one that is held to its compiler's warnings.
    configure "$folder" --cross-file "$folder/cross.ini" --prefix=/usr -Dstatic=true \
      -Dmanual=disabled -Dtests=disabled -Dwerror=false -Ddebug=false -Doptimization=2
  fi
  quietly ninja -C "$folder" packaged
}
