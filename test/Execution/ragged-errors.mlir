// Ranks, counts and offsets that only the run can refuse.
//
// DEFINE: %{run} = tensor-run %s --input=3

!c = tensor<2xi64>
!r = tensor<?xi64>

// sort.C3
// RUN: not %{run} --entry=too_many 2>&1 | FileCheck %s --check-prefix=TOO_MANY
// TOO_MANY: cannot skip 3 and take 3 of 2 elements
func.func @too_many(%n: index) -> !r {
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %v, %0 = td.sort %c dim 0 skip %n take %n : !c -> !r, !r
  return %0 : !r
}

// bincount.C4
// RUN: not %{run} --entry=bin 2>&1 | FileCheck %s --check-prefix=BIN
// BIN: a bin is negative
func.func @bin(%n: index) -> !r {
  %zero = arith.constant 0 : index
  %negated = arith.subi %zero, %n : index
  %below = arith.index_cast %negated : index to i64
  %minus = tensor.splat %below : !c
  %0 = td.bincount %minus : !c -> !r
  return %0 : !r
}

// total.C2
// RUN: not %{run} --entry=negative 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: total: the count -3 is negative
func.func @negative(%n: index) -> !r {
  %zero = arith.constant 0 : index
  %negated = arith.subi %zero, %n : index
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %below = arith.index_cast %negated : index to i64
  %minus = tensor.splat %below : !c
  %t = td.total %minus : !c
  %0 = td.repeat_interleave %c size %t : !c -> !r
  return %0 : !r
}

// total.C3
// RUN: not %{run} --entry=least 2>&1 | FileCheck %s --check-prefix=LEAST
// LEAST: total: the size -3 is negative
func.func @least(%n: index) -> !r {
  %zero = arith.constant 0 : index
  %negated = arith.subi %zero, %n : index
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %t = td.total %c at_least %negated : !c
  %0 = td.repeat_interleave %c size %t : !c -> !r
  return %0 : !r
}

// total.C4
// RUN: not %{run} --entry=capacity 2>&1 | FileCheck %s --check-prefix=CAPACITY
// CAPACITY: the size 6 is more than the capacity of 3
func.func @capacity(%n: index) -> !r {
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %t = td.total %c capacity %n : !c
  %0 = td.repeat_interleave %c size %t : !c -> !r
  return %0 : !r
}

// repeat_interleave.C2
// RUN: not %{run} --entry=size 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: the size -3 is negative
func.func @size(%n: index) -> !r {
  %zero = arith.constant 0 : index
  %negated = arith.subi %zero, %n : index
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %0 = td.repeat_interleave %c size %negated : !c -> !r
  return %0 : !r
}

// repeat_interleave.C3
// RUN: not %{run} --entry=sum 2>&1 | FileCheck %s --check-prefix=SUM
// SUM: the counts add up to 6, but the size is 3
func.func @sum(%n: index) -> !r {
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %0 = td.repeat_interleave %c size %n : !c -> !r
  return %0 : !r
}

// repeat_interleave.C4
// RUN: not %{run} --entry=count 2>&1 | FileCheck %s --check-prefix=COUNT
// COUNT: repeat_interleave: the count -3 is negative
func.func @count(%n: index) -> !r {
  %zero = arith.constant 0 : index
  %negated = arith.subi %zero, %n : index
  %below = arith.index_cast %negated : index to i64
  %minus = tensor.splat %below : !c
  %0 = td.repeat_interleave %minus size %n : !c -> !r
  return %0 : !r
}

// segment_reduce.C4
// RUN: not %{run} --entry=offsets 2>&1 | FileCheck %s --check-prefix=OFFSETS
// OFFSETS: the offsets 3 and 3 do not ascend within the 2 rows
func.func @offsets(%n: index) -> !r {
  %three = arith.index_cast %n : index to i64
  %c = tensor.splat %three : !c
  %0 = td.segment_reduce max %c by %c : !c, !c -> !r
  return %0 : !r
}
