package pgcatalog

// NewMirror returns one that divides even a small catalog into many shards.
func NewMirror(shardSize int) *Mirror { return &Mirror{shardSize: shardSize} }
