import os

import lit.formats

config.name = "TensorDialect"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["corpus", "embedding", "linalg"]
config.test_source_root = os.path.dirname(__file__)

config.environment["PATH"] = os.pathsep.join(
    [config.td_tools_dir, config.llvm_tools_dir, os.environ["PATH"]]
)
for variable in ("CUDA_ROOT", "CUDA_HOME", "CUDA_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"):
    if variable in os.environ:
        config.environment[variable] = os.environ[variable]

runner_utils = ",".join(
    os.path.join(config.llvm_library_dir, f"libmlir_{name}runner_utils.so") for name in ("", "c_")
)
config.substitutions.append(("%runner_utils", runner_utils))

if os.path.exists(config.td_plugin):
    config.available_features.add("plugin")
loading = [f"--load-{kind}-plugin={config.td_plugin}" for kind in ("dialect", "pass")]
config.substitutions.append(("%with_plugin", " ".join(loading)))
