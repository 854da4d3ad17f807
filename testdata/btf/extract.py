"""Prints the BTF inside a boot image, found by its header, with the system's own decompressors."""
import re, struct, subprocess, sys
image = open(sys.argv[1], "rb").read()
def unpacked():
    yield image
    for magic, tool in (b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"\x1f\x8b\x08", "gzip"):
        for found in re.finditer(re.escape(magic), image):
            yield subprocess.run([tool, "-dc"], input=image[found.start():], capture_output=True).stdout
for kernel in unpacked():
    for order in "<>":
        for found in re.finditer(struct.pack(order + "HBB", 0xEB9F, 1, 0), kernel):
            header, types_at, types, strings_at, strings = struct.unpack_from(order + "5I", kernel, found.end())
            if header in (24, 32) and types_at == 0 and types > 500_000 and 0 <= strings_at - types < 1000:
                sys.stdout.buffer.write(kernel[found.start():][:header + strings_at + strings])
                sys.exit()
sys.exit("no BTF in " + sys.argv[1])
