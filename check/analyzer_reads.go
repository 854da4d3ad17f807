package check

// readAnalyzers end the list of analyzers. They judge what a program reads and returns.
var readAnalyzers = []*analyzer{pointerAccesses, returnValues, fieldReads, enumerators, arguments, records, fixedOffsets, limits}
