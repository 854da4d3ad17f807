# Written by depcheck shim. Include it at the end of your Kbuild file:
#
#     include $(src)/depcheck.mk
#
# It compiles a line of C for each HAVE_ macro below, and defines those that compile. It finds
# each struct's header itself; name any that must come before that in DEPCHECK_HEADERS.

ifneq ($(filter %/Makefile.build,$(MAKEFILE_LIST)),)

depcheck-dirs := $(patsubst -I%,%,$(filter -I%,$(LINUXINCLUDE) $(subdir-ccflags-y) $(ccflags-y)))
depcheck-cc := $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) $(KBUILD_CFLAGS_MODULE) \
	$(subdir-ccflags-y) $(ccflags-y) $(CFLAGS_MODULE) -DKBUILD_MODNAME='"depcheck"' -DKBUILD_BASENAME='"depcheck"' -w -fsyntax-only \
	$(addprefix -include ,linux/compiler_types.h linux/module.h $(DEPCHECK_HEADERS))

# The header that completes the type $(1): one that matches $(2), or else one that includes such a header.
# It is "none" if the kernel has no such type, and empty, after the compiler's errors, if that cannot be told.
depcheck-search = $(shell try() { \
		for h; do echo 'char probe[sizeof($(1))];' | $(depcheck-cc) -include $$h -x c - >/dev/null 2>&1 && echo $$h && exit; done; }; \
	defining=$$(grep -rlE '$(2)' $(depcheck-dirs) 2>/dev/null | sort -u); \
	try $$defining /dev/null; \
	for d in $$defining; do try $$(grep -rlE "include.*[/<\"]$$(basename $$d)" $(depcheck-dirs) 2>/dev/null | sort -u | head -n 8); done; \
	set -- $$defining /dev/null; echo 'int probe;' | $(depcheck-cc) -include $$1 -x c - >&2 && echo none)
depcheck-header = $(or $(call depcheck-search,$(1),$(2)), \
	$(error depcheck: the header of $(1) does not compile; name what it needs in DEPCHECK_HEADERS))

# -D$(1) if the C in the variable depcheck-$(1) compiles after the header $(2).
depcheck-probe = $(if $(filter none,$(2)),,$(shell echo '$(depcheck-$(1))' | $(depcheck-cc) -include $(2) -x c - >/dev/null 2>&1 && echo -D$(1)))
depcheck-flags :=
