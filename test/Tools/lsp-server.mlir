// RUN: sed -n 's|^// SEND: ||p' %s | tensor-lsp-server --lit-test | FileCheck %s

// SEND: {"jsonrpc":"2.0","id":0,"method":"initialize","params":{"rootPath":"","capabilities":{}}}
// SEND: // -----
// SEND: {"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":{"uri":"test:///f.mlir","languageId":"mlir","version":1,"text":"func.func @f(%x: tensor<4xf32>) {\n%t = td.tile %x [2] : tensor<4xf32> -> tensor<9xf32>\nreturn }"}}}
// SEND: // -----
// SEND: {"jsonrpc":"2.0","id":1,"method":"shutdown"}
// SEND: // -----
// SEND: {"jsonrpc":"2.0","method":"exit"}

// CHECK: "method": "textDocument/publishDiagnostics"
// CHECK: "message": "{{.*}}td.tile{{.*}}8
