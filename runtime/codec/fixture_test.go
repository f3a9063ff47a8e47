package codec

// These are written as takelngen would write them. Generated code itself is
// tested with the emitter.

var anyType = New(Funcs[any]{Put: PutAny, Parse: ParseAny, Same: SameAny, Copy: CopyAny, Diff: DiffAny, Fallible: true})

type record struct {
	Name  string
	Count int8
	Tags  []string
}

var recordMembers = NewStruct([]string{"Name", "Count", "Tags"}, nil)

var recordType = New(Funcs[record]{Parse: func(r *Reader, v *record) {
	m := recordMembers.Members()
	for m.Next(r) {
		switch m.Index {
		case 0:
			ParseString(r, &v.Name)
		case 1:
			ParseInt(r, &v.Count)
		case 2:
			ParseSlice(r, &v.Tags, ParseString)
		}
	}
}})
