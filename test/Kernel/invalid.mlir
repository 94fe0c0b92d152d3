// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  // expected-error @+1 {{needs an indexing map for each of its 2 inputs and outputs}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>] {
  ^bb0(%e: i64):
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  // expected-error @+1 {{for 1 loops and an operand of type 'memref<i64>'}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>] {
  ^bb0(%e: i64):
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  // expected-error @+1 {{has no operand that gives loop 1 its extent}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> ()>] {
  ^bb0(%e: i64):
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  // expected-error @+1 {{needs a region that takes ('i64')}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64, %more: i64):
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  // expected-error @+1 {{needs a region that yields ('i64')}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64):
    tdk.yield
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  // expected-error @+1 {{cannot combine 'i64' by 'addf'}}
  tdk.reduce addf ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64):
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>, %b: i1) {
  // expected-error @+1 {{needs a start of type 'i64'}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) start(%b : i1) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64):
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %y: memref<9xi64>, %t: memref<i64>, %i: index) {
  // expected-error @+1 {{cannot store from within its region}}
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64):
    memref.store %e, %y[%i] : memref<9xi64>
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>) {
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64):
    // expected-error @+1 {{needs a tdk op with a loop 1 around it}}
    %j = tdk.index 1
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %t: memref<i64>, %b: i1) {
  tdk.reduce addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%e: i64):
    // expected-error @+1 {{is within a kernel, and so needs 'continues'}}
    tdk.check %b, "fails"
    tdk.yield %e : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %y: memref<9xi64>, %t: memref<i64>, %v: i64) {
  // expected-error @+1 {{has a term that depends on the running total}}
  tdk.scan addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) outs(%y : memref<9xi64>) start(%v : i64) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> (i)>] {
  ^bb0(%e: i64, %before: i64):
    tdk.yield %before, %e : i64, i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %y: memref<9xi64>, %t: memref<i64>, %v: i64) {
  // expected-error @+1 {{needs outputs with an element for each point}}
  tdk.scan addi ins(%x : memref<9xi64>) totals(%t : memref<i64>) outs(%y : memref<9xi64>) start(%v : i64) [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> (0)>] {
  ^bb0(%e: i64, %before: i64):
    tdk.yield %e, %before : i64, i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %y: memref<9xi64>, %i: index) {
  // expected-error @+1 {{has no loop 1}}
  tdk.scatter ins(%x : memref<9xi64>) distinct [1] [affine_map<(i) -> (i)>] {
  ^bb0(%e: i64):
    memref.store %e, %y[%i] : memref<9xi64>
    tdk.yield
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>) {
  // expected-error @+1 {{needs one store, or one atomic combination}}
  tdk.scatter ins(%x : memref<9xi64>) distinct [] [affine_map<(i) -> (i)>] {
  ^bb0(%e: i64):
    tdk.yield
  }
  return
}

// -----

func.func @f(%t: memref<i64>, %b: i1, %i: index) {
  %f = memref.alloc() : memref<9xi1>
  // expected-error @+1 {{needs an allocation for its flags that only tdk.compact reads}}
  tdk.count flags(%f : memref<9xi1>) counter(%t : memref<i64>) [affine_map<(i) -> (i)>] {
    tdk.yield %b : i1
  }
  %read = memref.load %f[%i] : memref<9xi1>
  return
}

// -----

func.func @f(%x: memref<9xi64>, %y: memref<9xi64>) {
  %f = memref.alloc() : memref<9xi1>
  // expected-error @+1 {{needs a column for each of the 1 dimensions}}
  tdk.compact %f into %x, %y : memref<9xi1> into memref<9xi64>, memref<9xi64>
  return
}

// -----

func.func @f(%x: memref<9xi64>) {
  %f = memref.alloc() : memref<9xi1>
  // expected-error @+1 {{needs the flags of a tdk.count}}
  tdk.compact %f into %x : memref<9xi1> into memref<9xi64>
  return
}

// -----

func.func @f(%x: memref<9xi64>) {
  // expected-error @+1 {{needs an index for each dimension}}
  %n = tdk.size %x[] : memref<9xi64>
  return
}

// -----

func.func @f(%t: memref<i64>) {
  // expected-error @+1 {{needs counters that the function has allocated}}
  %n = tdk.size %t[] : memref<i64>
  return
}

// -----

func.func @f(%v: i64) {
  // expected-error @+1 {{needs the result of a tdk.size}}
  %n = tdk.wait %v
  return
}

// -----

func.func @f(%x: memref<9xi64>, %b: i1) {
  // expected-error @+1 {{needs the result of a memref.alloc}}
  tdk.oversized %x if %b : memref<9xi64>
  return
}

// -----

func.func @f(%b: i1, %i: index) {
  // expected-error @+1 {{has 1 values, but its message has 0}}
  tdk.check %b, "fails" (%i)
  return
}

// -----

func.func @f(%v: i64) {
  // expected-error @+1 {{holds an op that is neither a kernel nor a check}}
  tdk.group {
    %sum = arith.addi %v, %v : i64
  }
  return
}

// -----

func.func @f(%x: memref<9xi64>, %y: memref<9xi64>) {
  // expected-error @+1 {{holds an op that reads a buffer which another writes}}
  tdk.group {
    linalg.copy ins(%x : memref<9xi64>) outs(%y : memref<9xi64>)
    linalg.copy ins(%y : memref<9xi64>) outs(%x : memref<9xi64>)
  }
  return
}

// -----

#each = affine_map<(i, j) -> (i, j)>
func.func @f(%x: memref<2x9xi64>, %y: memref<2xi64>) {
  // expected-error @+1 {{yields a value of each point for output 0}}
  tdk.rows ins(%x : memref<2x9xi64>) outs(%y : memref<2xi64>) reduced 1 [#each, affine_map<(i, j) -> (i)>] {
  ^bb0(%element: i64):
    tdk.yield %element : i64
  }
  return
}

// -----

#each = affine_map<(i, j) -> (i, j)>
func.func @f(%x: memref<2x9xi64>, %y: memref<9xi64>) {
  // expected-error @+1 {{needs outputs with an element for each point, or for each row}}
  tdk.rows ins(%x : memref<2x9xi64>) outs(%y : memref<9xi64>) reduced 1 [#each, affine_map<(i, j) -> (j)>] {
  ^bb0(%element: i64):
    tdk.yield %element : i64
  }
  return
}

// -----

#each = affine_map<(i) -> (i)>
func.func @f(%x: memref<9xi64>, %y: memref<9xi64>) {
  // expected-error @+1 {{cannot reduce 2 of its 1 loops}}
  tdk.rows ins(%x : memref<9xi64>) outs(%y : memref<9xi64>) reduced 2 [#each, #each] {
  ^bb0(%element: i64):
    tdk.yield %element : i64
  }
  return
}

// -----

#each = affine_map<(i) -> (i)>
func.func @f(%x: memref<9xi64>, %y: memref<9xi64>) {
  tdk.rows ins(%x : memref<9xi64>) outs(%y : memref<9xi64>) reduced 1 [#each, #each] {
  ^bb0(%element: i64):
    // expected-error @+1 {{needs a start from around its tdk.rows}}
    %sum = tdk.total addi %element start %element : i64
    tdk.yield %sum : i64
  }
  return
}

// -----

#each = affine_map<(i) -> (i)>
func.func @f(%x: memref<9xi64>, %y: memref<9xi64>) {
  // expected-error @+1 {{reloads, and so needs no total, and its first output as its last input}}
  tdk.rows ins(%x : memref<9xi64>) outs(%y : memref<9xi64>) reduced 1 reloads [#each, #each] {
  ^bb0(%element: i64):
    tdk.yield %element : i64
  }
  return
}
