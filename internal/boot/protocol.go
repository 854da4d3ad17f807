package boot

// What the host and the guest's first process agree on.
const (
	// GuestVariable is set in the environment of that process.
	GuestVariable = "DEPCHECK_GUEST"
	// JobPath is the file in the guest that holds a [Job], as JSON.
	JobPath = "/job.json"
	// Marker starts each line of the console that holds a [Message], as JSON.
	Marker = "@depcheck "
)

// Job is what a guest is to do.
type Job struct {
	// Ask has it find out what the kernel offers.
	Ask bool
}

// Message is something that a guest tells. One field is set.
type Message struct {
	// Doing names the step that it starts.
	Doing string `json:",omitempty"`
	// Offers is a part of the table of what the kernel offers.
	Offers string `json:",omitempty"`
	// Failure says why it cannot go on.
	Failure string `json:",omitempty"`
	Done    bool   `json:",omitempty"`
}
