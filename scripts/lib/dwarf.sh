# shellcheck shell=bash
# A small Ruby with DWARF, built from Debian 12's source package, in each way DWARF is shipped.

# dwarf_source: puts it in source/, ready to be configured.
dwarf_source() {
  debian_apt deb-src bookworm source ruby3.1
  mv ruby3.1-*/ source
  cp /usr/share/misc/config.{guess,sub} source/tool/
  (cd source && quietly autoconf)
}

# dwarf_guest_root ARCHITECTURE FOLDER: a guest's root, with a miniruby that is cross-compiled.
dwarf_guest_root() {
  local folder=$2 cpu
  cpu=$(cross_cpu "$1")
  install_packages test "cross-$1"
  cross_sysroot "$1"
  guest_root "bookworm:$1" libcrypt1 "$folder"
  mkdir -p "$folder/work/build"
  cd "$folder/work" || return
  dwarf_source
  cd build || return
  quietly ../source/configure "--host=$cpu-linux-gnu" CC="$(cross_compiler "$1")" \
    --disable-jit-support --without-gmp --with-baseruby="$(command -v ruby)" \
    optflags=-O1 debugflags=-g warnflags=-w LDFLAGS=-Wl,--build-id
  quietly make -j"$(nproc)" miniruby
  cp miniruby "$folder/usr/bin/"
  cd "$folder" && rm -rf work
}

# dwarf_build FOLDER: the interpreter with libruby shared (bin/ruby) and linked in (static-ruby).
# Of the standard library's extensions it has only the two that the fixtures use.
dwarf_build() {
  local folder=$1 extension platform
  platform=$(uname -m)-linux
  local extensions=$folder/lib/ruby/3.1.0/$platform
  mkdir -p "$folder/work/build" "$folder/bin" "$extensions"
  cd "$folder/work" || return
  dwarf_source

  cd build || return
  quietly ../source/configure --prefix=/ --enable-shared --enable-load-relative --disable-rubygems \
    --disable-install-doc --disable-jit-support --without-gmp --with-baseruby="$(command -v ruby)" \
    optflags=-O1 debugflags=-g warnflags=-w LDFLAGS=-Wl,--build-id
  quietly make -j"$(nproc)" ruby libruby-static.a
  cp ruby "$folder/bin/"
  cp -L libruby.so.3.1 "$folder/lib/"
  cc -o "$folder/static-ruby" main.o -rdynamic -Wl,--whole-archive libruby-static.a \
    -Wl,--no-whole-archive -lz -lcrypt -lm -ldl -lpthread
  for extension in monitor zlib; do
    cc -shared -fPIC -O1 -g -w -DOS_CODE=OS_UNIX -DHAVE_TYPE_Z_CRC_T -I ../source/include \
      -I ".ext/include/$platform" -o "$extensions/$extension.so" \
      "../source/ext/$extension/$extension.c" -lz
  done
  cp ../source/ext/monitor/lib/monitor.rb "$extensions/.."
  cd "$folder" && rm -rf work
}

# dwarf_variant KIND SHARED FOLDER: `static`, `debuglink` or `buildid`, from dwarf_build's folder.
dwarf_variant() {
  local kind=$1 folder=$3 id
  local library=$folder/lib/libruby.so.3.1
  cp -a "$2/." "$folder"
  case $kind in
    static)
      mv "$folder/static-ruby" "$folder/bin/ruby"
      rm "$library"
      ;;
    debuglink)
      objcopy --only-keep-debug "$library" "$library.debug"
      objcopy --strip-all --add-gnu-debuglink="$library.debug" "$library"
      ;;
    buildid)
      id=$(readelf -n "$library" | sed -n 's/.*Build ID: //p')
      mkdir -p "$folder/debug/.build-id/${id:0:2}"
      objcopy --only-keep-debug --compress-debug-sections "$library" \
        "$folder/debug/.build-id/${id:0:2}/${id:2}.debug"
      strip --strip-all "$library"
      ;;
  esac
  rm -f "$folder/static-ruby"
}
