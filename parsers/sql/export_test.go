package sql

// ParseUncached gives a script for one text alone, with all of its constants.
var ParseUncached = parse
