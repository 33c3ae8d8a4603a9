package main

import "os"

func userSignals() []os.Signal { return nil }

// fromKeyboard is always true: the console tells every process that is attached to it.
func fromKeyboard(os.Signal) bool { return true }
