# shellcheck shell=bash
# Small Rubies for musl, built from Debian's source packages and linked in each way that is shipped.

# musl_link KIND FOLDER OBJECT...: `shared`, `static`, or `standalone`, which has libc linked in too.
musl_link() {
  local kind=$1 folder=$2
  shift 2
  mkdir -p "$folder/bin" "$folder/lib"
  case $kind in
    shared)
      musl-gcc -shared -Wl,--eh-frame-hdr,--build-id -o "$folder/lib/libruby.so" "$@"
      # shellcheck disable=SC2016
      musl-gcc -Wl,--eh-frame-hdr,-rpath,'$ORIGIN/../lib' -o "$folder/bin/ruby" main.o \
        -L "$folder/lib" -lruby
      ;;
    static) musl-gcc -rdynamic -Wl,--eh-frame-hdr,--build-id -o "$folder/bin/ruby" main.o "$@" ;;
    standalone) musl-gcc -static -o "$folder/bin/ruby" main.o "$@" ;;
  esac
}

# musl_build RELEASE SERIES FOLDER: a folder in that for each kind, with DWARF and stripped.
# They are made of miniruby's objects, which are the whole VM and compile in half a minute.
musl_build() {
  local series=$2 folder=$3 kind objects
  mkdir -p "$folder/work/build"
  cd "$folder/work" || return
  debian_apt deb-src "$1" source "ruby$series"
  mv "ruby$series"-*/ source
  cp /usr/share/misc/config.{guess,sub} source/tool/
  (cd source && quietly autoconf)

  cd build || return
  quietly ../source/configure CC=musl-gcc --disable-jit-support --disable-rjit --disable-yjit \
    --enable-shared --disable-rubygems --without-gmp --with-baseruby="$(command -v ruby)" \
    optflags=-O0 debugflags=-g warnflags=-w cflags='-pipe -fomit-frame-pointer'
  quietly make -j"$(nproc)" miniruby dln.o
  # With dln.o in place of its dummy, it can load extensions.
  mapfile -t objects < <(find . -name '*.o' ! -name main.o ! -name dmydln.o ! -name dmyenc.o | sort)
  for kind in shared static standalone; do
    musl_link "$kind" "$folder/$kind" "${objects[@]}"
    cp -a "$folder/$kind" "$folder/$kind-stripped"
    find "$folder/$kind-stripped" -type f -exec strip --strip-all {} +
  done
  cd "$folder" && rm -rf work
}
