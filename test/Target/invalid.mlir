// RUN: tensor-opt %s --td-to-gpu --split-input-file --verify-diagnostics

// expected-error @+1 {{unknown chip 'sm_60'; expected sm_70 or a later one}}
module attributes {td.gpu = {name = "sm_60"}} {}

// -----

// expected-error @+1 {{td.gpu has no field "cores"; the fields are name, multiprocessors, threads, shared_bytes}}
module attributes {td.gpu = {cores = 4}} {}

// -----

// expected-error @+1 {{td.gpu: "threads" must be an integer from 1 to 2^30, but is -1}}
module attributes {td.gpu = {threads = -1}} {}
