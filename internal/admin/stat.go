package admin

// A Stat is a wire.Stat in JSON, for REST and the command line alike.
type Stat struct {
	Czxid          int64 `json:"czxid,string"`
	Mzxid          int64 `json:"mzxid,string"`
	Ctime          int64 `json:"ctime"`
	Mtime          int64 `json:"mtime"`
	Version        int32 `json:"version"`
	Cversion       int32 `json:"cversion"`
	Aversion       int32 `json:"aversion"`
	EphemeralOwner int64 `json:"ephemeralOwner,string"`
	DataLength     int32 `json:"dataLength"`
	NumChildren    int32 `json:"numChildren"`
	Pzxid          int64 `json:"pzxid,string"`
}
