package check

import "slices"

// The rules for eBPF objects. docs/rules.md describes each.
const (
	ruleFieldMissing RuleID = "field-missing"
	ruleFieldType    RuleID = "field-type"
	ruleTypeMissing  RuleID = "type-missing"
	ruleValueMissing RuleID = "enum-value-missing"
	ruleTypeInModule RuleID = "type-in-module"
	ruleAmbiguous    RuleID = "type-ambiguous"
	ruleRelocation   RuleID = "relocation-refused"
	ruleLoadSize     RuleID = "load-size"

	ruleTargetMissing     RuleID = "target-missing"
	ruleTargetSuffixed    RuleID = "target-suffixed"
	ruleTargetUntraceable RuleID = "target-untraceable"
	ruleTargetDuplicate   RuleID = "target-duplicate"
	ruleTargetInModule    RuleID = "target-in-module"
	ruleTargetUnset       RuleID = "target-unset"
	ruleTargetUnverified  RuleID = "target-unverified"
	ruleKernelBTF         RuleID = "kernel-btf"
	ruleKernelConfig      RuleID = "kernel-config"
	ruleLSMInactive       RuleID = "lsm-inactive"
	ruleContextAccess     RuleID = "context-access"

	ruleKfunc       RuleID = "kfunc"
	ruleKsym        RuleID = "ksym"
	ruleKconfig     RuleID = "kconfig"
	ruleHelper      RuleID = "helper"
	ruleMapType     RuleID = "map-type"
	ruleProgramType RuleID = "program-type"
	ruleInstruction RuleID = "instruction"

	ruleReadSize     RuleID = "read-size"
	ruleReadSign     RuleID = "read-sign"
	ruleReadBitfield RuleID = "read-bitfield"
	ruleReadEnum     RuleID = "read-enum"
	ruleArgument     RuleID = "argument-moved"
	ruleRecord       RuleID = "record-offset"

	ruleLimit RuleID = "analysis-limit"
)

var objectRules = []Rule{
	{ruleFieldMissing, Fail, "reachable code uses a field that the kernel's type lacks"},
	{ruleFieldType, Fail, "reachable code uses a field that is another kind of type in the kernel"},
	{ruleTypeMissing, Fail, "reachable code uses a type that the kernel lacks"},
	{ruleValueMissing, Fail, "reachable code uses an enumerator that the kernel lacks"},
	{ruleTypeInModule, Warn, "a type is there only while a module is loaded"},
	{ruleAmbiguous, Fail, "the kernel has several types of one name, and they give different answers"},
	{ruleRelocation, Fail, "libbpf cannot write a relocation's result into its instruction"},
	{ruleLoadSize, Fail, "a direct load or store of a field changed size, and libbpf cannot resize it"},

	{ruleTargetMissing, Fail, "the kernel lacks the function, tracepoint, hook or struct_ops member to attach to"},
	{ruleTargetSuffixed, Fail, "the compiler renamed the function, as to name.isra.0"},
	{ruleTargetUntraceable, Fail, "the kernel has the target but refuses to attach to it"},
	{ruleTargetDuplicate, Fail, "several functions have the target's name"},
	{ruleTargetInModule, Warn, "the target is there only while a module is loaded"},
	{ruleTargetUnset, Warn, "the section names no target, and none is configured"},
	{ruleTargetUnverified, Unknown, "the kernel came without the symbols or events that would confirm the target"},
	{ruleKernelBTF, Fail, "the program needs a kernel that carries its own BTF"},
	{ruleKernelConfig, Fail, "the kernel was built without something that the program needs"},
	{ruleLSMInactive, Warn, "bpf is not among the security modules that start by default"},
	{ruleContextAccess, Fail, "the program reads past its target's last argument, or outside its record or context"},

	{ruleKfunc, Fail, "a kfunc is missing, or has another prototype"},
	{ruleKsym, Fail, "a __ksym variable is missing, ambiguous, or has another type"},
	{ruleKconfig, Fail, "a __kconfig variable has no value, or one that does not fit its type"},
	{ruleHelper, Fail, "reachable code calls a helper that the kernel lacks, or keeps from this type of program"},
	{ruleMapType, Fail, "the kernel lacks the type of a map"},
	{ruleProgramType, Fail, "the kernel lacks the program type or attach type"},
	{ruleInstruction, Fail, "an instruction or construct is newer than the kernel"},

	{ruleReadSize, Misread, "a read is narrower or wider than the field"},
	{ruleReadSign, Misread, "a field is signed in the kernel and unsigned in the program, or the reverse"},
	{ruleReadBitfield, Misread, "a bit-field is read without the kernel's shifts"},
	{ruleReadEnum, Misread, "a field is compared with an enumerator that has another value in the kernel"},
	{ruleArgument, Misread, "an argument is another parameter on this kernel"},
	{ruleRecord, Misread, "an offset in a tracepoint's record is another field on this kernel"},

	{ruleLimit, Unknown, "the object could not be followed in full"},
}

// Rules lists every rule of the gate.
func Rules() []Rule { return slices.Concat(objectRules, listMirrorRules(), requirementRules) }
