package connection

import (
	"math/big"
	"strings"
)

// FromSDKv2 reads a block of an SDKv2 provider: a TypeList with MaxItems 1 whose fields are [Arguments].
// It returns nil if the user wrote no such block. Pass it the raw configuration, which alone can tell
// an [Unknown] value from an unset one:
//
//	args := connection.FromSDKv2(d.GetRawConfig().GetAttr("ssh"))
func FromSDKv2[Value interface {
	IsKnown() bool
	IsNull() bool
	AsString() string
	AsBigFloat() *big.Float
	GoString() string
	AsValueSlice() []Value
	AsValueMap() map[string]Value
}](block Value) Args {
	if !block.IsKnown() {
		return unknownArgs()
	}
	if block.IsNull() || len(block.AsValueSlice()) == 0 {
		return nil
	}
	object := block.AsValueSlice()[0]
	if !object.IsKnown() {
		return unknownArgs()
	}
	return collect(object.AsValueMap(), func(v Value) string {
		switch {
		case !v.IsKnown():
			return Unknown
		case v.IsNull():
			return ""
		}
		return primitiveText(v)
	})
}

// primitiveText also reads a number or a bool, in a schema that the provider already had.
// Without importing cty, GoString is the only way to learn a value's type that does not panic.
func primitiveText[Value interface {
	AsString() string
	AsBigFloat() *big.Float
	GoString() string
}](v Value) string {
	switch source := v.GoString(); {
	case source == "cty.True":
		return "true"
	case source == "cty.False":
		return "false"
	case strings.HasPrefix(source, "cty.Number"):
		return v.AsBigFloat().Text('f', -1)
	}
	return v.AsString()
}

// FromFramework reads a types.Object of the plugin framework, such as a SingleNestedBlock or a whole
// configuration. It takes the attributes that are [Arguments], and returns nil for a null object.
func FromFramework[Value interface {
	IsUnknown() bool
	IsNull() bool
	String() string
}](object interface {
	IsUnknown() bool
	IsNull() bool
	Attributes() map[string]Value
}) Args {
	if object.IsUnknown() {
		return unknownArgs()
	}
	if object.IsNull() {
		return nil
	}
	return collect(object.Attributes(), func(v Value) string {
		switch text, isString := any(v).(interface{ ValueString() string }); {
		case v.IsUnknown():
			return Unknown
		case v.IsNull():
			return ""
		case isString:
			return text.ValueString()
		}
		return v.String() // a number or a bool, in a schema that the provider already had
	})
}

// unknownArgs stands for a block of which nothing is known yet, as with a dynamic one.
func unknownArgs() Args { return Args{"host": Unknown} }

// collect leaves out the provider's own attributes.
func collect[Value any](values map[string]Value, text func(Value) string) Args {
	args := Args{}
	for _, argument := range Arguments() {
		if value, present := values[argument.Name]; present {
			args[argument.Name] = text(value)
		}
	}
	return args
}
