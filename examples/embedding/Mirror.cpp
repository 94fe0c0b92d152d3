//===- Mirror.cpp - A compiler with one op of its own ---------------------===//

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Execution/Executable.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/IR/Builders.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include "ImageDialect.h.inc"
#define GET_OP_CLASSES
#include "ImageOps.h.inc"

#include "ImageDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ImageOps.cpp.inc"

using namespace mlir;

void image::ImageDialect::initialize() { addOperations<MirrorOp>(); }

static constexpr StringLiteral kProgram = R"(
func.func @main(%x: tensor<2x3xi32>) -> tensor<2x6xi32> {
  %mirrored = image.mirror %x : tensor<2x3xi32>
  %twice = td.tile %mirrored [2] : tensor<2x3xi32> -> tensor<2x6xi32>
  return %twice : tensor<2x6xi32>
})";

/// A reversed view and a copy. The optimizer removes the copy if nobody needs
/// it.
static LogicalResult lowerMirror(image::MirrorOp op,
                                 PatternRewriter &rewriter) {
  if (op.getType().getRank() == 0)
    return failure();
  Value reversed = td::SliceOp::create(rewriter, op.getLoc(), op.getSource(),
                                       op.getType().getRank() - 1, ValueRange(),
                                       ArrayRef<int64_t>{-1, -td::kMaxInt, -1});
  rewriter.replaceOpWithNewOp<td::CloneOp>(op, reversed);
  return success();
}

int main() {
  DialectRegistry registry;
  registry.insert<image::ImageDialect>();
  td::registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(kProgram, &context);
  if (!module)
    return 1;
  RewritePatternSet patterns(&context);
  patterns.add(lowerMirror);
  walkAndApplyPatterns(*module, std::move(patterns));

  std::unique_ptr<td::runtime::Device> cpu = td::runtime::createCpuDevice();
  std::unique_ptr<td::Executable> function =
      td::Executable::compile(*module, "main", *cpu);
  if (!function)
    return 1;
  auto pixels =
      std::make_shared<std::array<int32_t, 6>>(std::array{1, 2, 3, 4, 5, 6});
  td::runtime::Array input{pixels, td::runtime::Layout::rowMajor({2, 3}),
                           sizeof(int32_t)};
  FailureOr<std::vector<td::Argument>> results =
      function->call(td::Argument(input));
  if (failed(results))
    return 1;
  const auto *result = std::get_if<td::runtime::Array>(&results->front());
  llvm::interleave(ArrayRef(reinterpret_cast<int32_t *>(result->at(0)), 12),
                   llvm::outs(), " ");
  llvm::outs() << "\n";
}
