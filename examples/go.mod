module github.com/sshdial/sshdial/examples

go 1.26.0

replace github.com/sshdial/sshdial => ../
