package check

// readAnalyzers end the list of analyzers. They judge what a program reads.
var readAnalyzers = []*analyzer{fieldReads, arguments, records, limits}
