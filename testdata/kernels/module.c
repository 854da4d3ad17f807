#include "trace.h"

static const char info[] SECTION(".modinfo") = "license=GPL\0name=tiny_mod\0vermagic=6.12.0-tiny SMP mod_unload ";
int exported_counter = 1, private_counter = 1;
static void *__ksymtab_exported_counter SECTION("__ksymtab") = &exported_counter;

KEEP static int mod_open(void) { return 1; }
NOTRACE void mod_untraced(void) {}
KEEP void mod_refused(void) {}
NOKPROBE(mod_refused);
__attribute__((section(".noinstr.text"))) NOTRACE void mod_noinstr(void) {}
__attribute__((section(".init.text"))) KEEP int init_module(void) { return 0; }
KEEP int bpf_mod_lookup(int key) { return 0; }
KFUNC_SET(mod_ids, bpf_mod_lookup);

#define IO (void *__data, int error)
CLASS(tiny, mod_io, IO, FIELD(short, error), FIELD(unsigned long long, sector), { "u8[4]", "tag", 4, 1 });
EVENT(mod_io, mod_read, IO);
EVENT(mod_io, mod_write, IO);
