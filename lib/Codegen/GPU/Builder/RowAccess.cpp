//===- RowAccess.cpp - Wide loads and stores, and what they need ----------===//

#include "Codegen/GPU/Builder/RowAccess.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

static int64_t getAlignment(const Operand &operand, int64_t lanes) {
  return std::min(kVectorBytes, lanes * operand.getBytes());
}

Expr RowAccess::isWide(const Operand &operand) const {
  if (!operand.isMemory || operand.getInnerStride() == 0)
    return 1;
  // A reversed vector starts at its last lane.
  int64_t alignment = getAlignment(operand, lanes);
  Expr wide =
      both(operand.isConsecutive(),
           operand.buffer.isAligned(
               alignment, operand.getInnerStride() == -1 ? 1 - lanes : 0));
  return both(wide, operand.buffer.layout.hasAlignedRows(alignment,
                                                         operand.getBytes()));
}

Expr RowAccess::canLoad(const Operand &input) const {
  Expr wide = isWide(input);
  return isRefuted(wide) ? 1 : wide;
}

Expr RowAccess::canStore(const Operand &output) const {
  return both(isEqual(output.getInnerStride(), 1), isWide(output));
}

Expr RowAccess::canAccess(const LoopNest &nest) const {
  Expr can = nest.rank() == 1 ? 1 : isMultipleOf(nest.extents.back(), lanes);
  for (const Operand &input : nest.inputs)
    can = both(can, canLoad(input));
  for (const Operand &output : nest.outputs)
    can = both(can, canStore(output));
  return can;
}

Expr RowAccess::canAccessWidely(const LoopNest &nest) const {
  Expr can = canAccess(nest);
  for (const Operand &input : nest.inputs)
    can = both(can, isWide(input));
  return can;
}

Val RowAccess::load(KernelBuilder &kernel, const Operand &input,
                    Val offset) const {
  if (isRefuted(isWide(input)))
    return input.gather(kernel, offset, lanes);
  return input.loadLanes(kernel, offset, lanes, getAlignment(input, lanes));
}

void RowAccess::store(KernelBuilder &kernel, const Operand &output, Val offset,
                      Val values) const {
  output.getPointer(kernel, offset).store(values, getAlignment(output, lanes));
}

Vals RowAccess::load(KernelBuilder &kernel, const LoopNest &nest,
                     ArrayRef<Val> coordinates) const {
  Vals values;
  for (const Operand &input : nest.inputs)
    values.push_back(load(kernel, input, input.getOffset(kernel, coordinates)));
  return values;
}

void RowAccess::store(KernelBuilder &kernel, const LoopNest &nest,
                      ArrayRef<Val> coordinates, ArrayRef<Val> values) const {
  for (auto [output, value] : llvm::zip_equal(nest.outputs, values))
    store(kernel, output, output.getOffset(kernel, coordinates), value);
}

Exprs RowAccess::getSpace(Exprs extents) const {
  extents.back() = divide(extents.back(), lanes);
  return extents;
}

Vals RowAccess::locate(KernelBuilder &kernel, Val index,
                       const Exprs &space) const {
  Vals coordinates = kernel.delinearize(index, space);
  coordinates.back() = coordinates.back().to(64) * lanes;
  return coordinates;
}

Vals RowAccess::loadWithin(GpuKernelBuilder &k, const Operand &input,
                           ArrayRef<Val> addresses, int64_t length) const {
  int64_t bytes = input.getBytes(), size = lanes * bytes;
  auto [lowest, highest] = input.getEnds();
  Val low = k.get(lowest), high = k.get(highest + (length - 1) * bytes);
  Val first = (low + (size - 1)) & -size,
      last = (high + (bytes - size)) & -size;
  // All the loads are in flight before the first branch.
  Type type = k.getLanesType(lanes, bytes);
  Vals vectors;
  for (Val address : addresses)
    vectors.push_back(k.toPointer(address.max(first).min(last)).load(type));

  for (auto [address, vector] : llvm::zip_equal(addresses, vectors)) {
    auto shiftIn = [&](Val lane, Vals sofar) -> Vals {
      Val element =
          k.toPointer((address + lane * bytes).max(low).min(high))
              .load(k.getIntegerType(8 * bytes), input.buffer.getAlignment());
      return {k.shuffle(sofar[0], k.splat(element, lanes),
                        llvm::to_vector(llvm::seq<int64_t>(1, lanes + 1)))};
    };
    Val sticksOut = (address < first) | (address > last);
    vector = k.loop(k.i64(0), sticksOut.select(k.i64(lanes), k.i64(0)), 1,
                    vector, shiftIn)[0];
  }
  return vectors;
}

Vals cuda::toWords(CodeBuilder &code, Val vector) {
  int64_t count =
      vector.getLanes() *
      getElementTypeOrSelf(vector.getType()).getIntOrFloatBitWidth() / 32;
  Val words = code.bitcast(vector, code.getLanesType(count, 4));
  return llvm::map_to_vector(
      llvm::seq(count), [&](int64_t word) { return code.lane(words, word); });
}

Val cuda::cutVector(CodeBuilder &code, Val low, Val high, Val shift) {
  Vals words = toWords(code, low);
  size_t count = words.size();
  words.append(toWords(code, high));
  for (size_t step = count / 2; step > 0; step /= 2) {
    Val moves = (shift & static_cast<int64_t>(4 * step)).differs(0);
    for (size_t word : llvm::seq(words.size() - step))
      words[word] = moves.select(words[word + step], words[word]);
    words.pop_back_n(step);
  }
  for (size_t word : llvm::seq(count))
    words[word] = code.wrap(LLVM::FshrOp::create(
        code, Value(words[word + 1]), Value(words[word]), Value(shift * 8)));
  return code.bitcast(code.pack(ArrayRef(words).drop_back()), low.getType());
}
