SECTIONS {
	. = BASE;
	_text = .;
	.head : { LONG(0) . = ALIGN(256); }
	.text : {
		_stext = .; *(.text)
		. = ALIGN(16); __noinstr_text_start = .; *(.noinstr.text) __noinstr_text_end = .;
		. = ALIGN(16) + 16; _etext = .; . += 16;
	}
	.init.text : { _sinittext = .; *(.init.text) . += 16; _einittext = .; . += 16; }
	.data : { *(.data*) *(.bss*) }
	.init.data : ALIGN(8) {
		__start_mcount_loc = .; KEEP(*(__patchable_function_entries)) __stop_mcount_loc = .; QUAD(1000)
		__start_ftrace_events = .; *(_ftrace_events) __stop_ftrace_events = .; QUAD(1000)
		__start_kprobe_blacklist = .; *(_kprobe_blacklist) __stop_kprobe_blacklist = .; QUAD(1000)
	}
	.BTF_ids : { *(.BTF_ids) }
	.BTF : { *(.BTF) }
	.rela.dyn : { *(.rela*) }
	.rodata : { *(.rodata*) }
	/DISCARD/ : { *(.ARM.exidx*) *(.eh_frame) *(.comment) }
}
