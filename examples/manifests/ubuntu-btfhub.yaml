# The kernels of three Ubuntu LTS releases that have no BTF of their own, from
# BTFHub. Each is about 1 MB, and has vmlinux's types alone.
#
#   depcheck corpus sync ubuntu-btfhub.yaml --corpus ubuntu.corpus
version: 1
sources:
  - btfhub:
      distro: ubuntu
      version: 16.04
      arch: x86_64
      releases: 4.4.0-210-generic
  - btfhub:
      distro: ubuntu
      version: 18.04
      arch: x86_64
      releases: 4.15.0-213-generic
  - btfhub:
      distro: ubuntu
      version: 20.04
      arch: x86_64
      releases: [5.4.0-91-generic, 5.8.0-63-generic]
