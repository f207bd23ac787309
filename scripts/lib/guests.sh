# shellcheck shell=bash
# Debian's kernels and roots, for scripts/guest. RELEASE is as in bookworm:amd64.

# What it takes to mount a root over 9p and write on top of it, in the order of loading.
guest_modules=(
  virtio virtio_ring virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci
  netfs fscache 9pnet 9pnet_virtio 9p overlay
)

# guest_image ARCHITECTURE VMLINUZ: one for x86 would spend seconds of each boot unpacking itself.
guest_image() {
  local start
  if [[ $1 == amd64 ]]; then
    start=$(LC_ALL=C grep -abo $'\xfd7zXZ' "$2" | LC_ALL=C sed -n '1s/:.*//p')
    xz -dc --single-stream <(tail -c "+$((start + 1))" "$2")
  else
    cat "$2"
  fi
}

# guest_kernel RELEASE FOLDER: its image, and in initrd/ those modules and a BusyBox.
guest_kernel() {
  local release=$1 folder=$2 image module order=10
  mkdir -p "$folder/work" "$folder/initrd/modules"
  cd "$folder/work" || return
  debian_apt deb "$release" download "linux-image-${release#*:}" busybox-static
  image=$(dpkg-deb -f linux-image-*.deb Depends | grep -o 'linux-image-[0-9][^ ,]*')
  rm linux-image-*.deb
  debian_apt deb "$release" download "$image"
  dpkg-deb -x busybox-static_*.deb busybox
  find busybox -path '*/bin/busybox' -exec cp {} ../initrd/ \;

  # A kernel has some of the modules built in, so those that tar does not find are no fault.
  dpkg-deb --fsys-tarfile linux-image-*.deb |
    tar -x --wildcards --transform 's,.*/,,' '*/vmlinuz-*' \
      -T <(printf '*/%s.ko*\n' "${guest_modules[@]}") 2>/dev/null || true
  guest_image "${release#*:}" vmlinuz-* >../image
  for module in "${guest_modules[@]}"; do
    [[ ! -e $module.ko.xz ]] || xz -d "$module.ko.xz"
    [[ ! -e $module.ko ]] || mv "$module.ko" "../initrd/modules/$((order++))-$module.ko"
  done
  cd .. && rm -r work
}

# guest_root RELEASE PACKAGE... FOLDER: those with all that they need, and a shell. No package's
# scripts are run. Links are made relative, so that a cross compiler can take it as its sysroot.
guest_root() {
  local release=$1 folder=${*: -1} name
  mkdir -p "$folder/debs/partial"
  cd "$folder" || return
  debian_apt deb "$release" -o "Dir::Cache::archives=$folder/debs" \
    install -y --download-only --no-install-recommends dash "${@:2:$#-2}"
  for name in bin sbin lib lib64; do
    mkdir -p "usr/$name"
    ln -s "usr/$name" "$name"
  done
  for name in debs/*.deb; do
    dpkg-deb --fsys-tarfile "$name" | tar -x --keep-directory-symlink
  done
  rm -rf debs usr/share/{doc,man,locale}
  while read -r name; do
    ln -sfnr "$folder$(readlink "$name")" "$name"
  done < <(find usr -type l \( -lname '/usr/*' -o -lname '/lib*' \))
}
