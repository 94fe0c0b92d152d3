//===- Product.cpp - Matrix products in tiles of registers ----------------===//
//
// A task takes a block of the result. It packs a slab of the columns' factor
// into panels, and multiplies each with strips of the rows' factor, which stays
// where it is. Tables of offsets hide how many loops an index has.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Twelve vectors of sums, two of factors and a broadcast fit in 16 registers.
static constexpr int64_t kStripRows = 6, kPanelVectors = 2;

namespace {
/// Offsets, in scratch memory.
struct OffsetTable {
  TaskBuilder &task;
  Ptr first;

  Val operator[](Val index) const {
    return (first + index * 8).load(task.getI64Type());
  }
  /// Whether `lanes` from `index` on are neighbours of so many `bytes`.
  Val isConsecutive(Val index, int64_t lanes, int64_t bytes) const {
    Val offsets = (first + index * 8).load(task.getLanesType(lanes, 8), 8);
    Val expected = task.splat((*this)[index], lanes) + task.iota(lanes) * bytes;
    return task.isAny(offsets.differs(expected)).equals(0);
  }
};

class ProductTask {
public:
  ProductTask(CpuHostBuilder &host, const Contraction &product,
              const Schedule &settings)
      : product(product), task(host, "product"),
        lanes(std::max(kPanelVectors * host.target.vectorBytes /
                           std::max<int64_t>(bytes, 4),
                       kGroup)),
        maxRows(llvm::alignTo(settings["rows"], kStripRows)),
        width(std::max(settings["column_bytes"] / std::max<int64_t>(bytes, 4),
                       lanes)),
        slab(settings["depth"]) {}

  void run() {
    Expr rows = product.count(product.rows.loops),
         columns = product.count(product.columns.loops);
    // Blocks of equal height, in whole strips.
    Expr down = divideUp(rows, maxRows), across = divideUp(columns, width);
    Expr height =
        divideUp(rows, maximum(down, Expr(1)) * kStripRows) * kStripRows;
    Exprs blocks = {product.count(product.batch), down, across};
    task.loop(task.begin, task.end, 1, [&](Val item) {
      Vals at = task.delinearize(item, blocks);
      Val firstRow = at[1] * task.get(height), firstColumn = at[2] * width;
      numRows = (task.get(rows) - firstRow).min(task.get(height));
      numColumns = (task.get(columns) - firstColumn).min(width);
      runBlock(at[0], firstRow, firstColumn);
    });
    // A multiplication takes about as long as moving a quarter of a byte.
    task.run(productOf(blocks),
             divide(height * minimum(columns, Expr(width)) * depth, 4));
  }

private:
  /// The offsets of `count` points of `loops` from `first` on, and the last one
  /// again up to a multiple of `unit`.
  OffsetTable tabulate(const Operand &operand, ArrayRef<size_t> loops, Val base,
                       Val first, Val count, int64_t unit, int64_t most) {
    Ptr table = task.allocateScratch(8 * most);
    task.loop(task.i64(0), (count + (unit - 1)) / unit * unit, 1, [&](Val i) {
      (table + i * 8)
          .store(base + product.getOffset(task, operand, loops,
                                          first + i.min(count - 1)));
    });
    return {task, table};
  }

  void runBlock(Val batch, Val firstRow, Val firstColumn) {
    auto tabulateRows = [&](const Operand &operand) {
      return tabulate(operand, product.rows.loops,
                      product.getOffset(task, operand, product.batch, batch),
                      firstRow, numRows, kStripRows, maxRows);
    };
    auto tabulateColumns = [&](const Operand &operand, Val base) {
      return tabulate(operand, product.columns.loops, base, firstColumn,
                      numColumns, lanes, width);
    };
    OffsetTable rows = tabulateRows(left);
    OffsetTable columns = tabulateColumns(
        right, product.getOffset(task, right, product.batch, batch));
    forEachTile([&](Val row, Val column) {
      for (int64_t step : llvm::seq(kStripRows))
        product.store(task, getSums(row + step, column),
                      product.getZero(task, lanes));
    });
    Val zero = task.i64(0);
    task.loop(zero, task.get(depth), slab, [&](Val first) {
      Val steps = (task.get(depth) - first).min(slab);
      auto tabulateDepth = [&](const Operand &operand) {
        return tabulate(operand, product.depth, zero, first, steps, 1, slab);
      };
      pack(columns, tabulateDepth(right), steps);
      OffsetTable along = tabulateDepth(left);
      forEachTile([&](Val row, Val column) {
        multiply(rows, along, row, column, steps);
      });
    });
    storeBlock(tabulateRows(product.getOutput()),
               tabulateColumns(product.getOutput(), zero));
  }

  void forEachTile(function_ref<void(Val, Val)> body) {
    task.loop(task.i64(0), numRows, kStripRows, [&](Val row) {
      task.loop(task.i64(0), numColumns, lanes,
                [&](Val column) { body(row, column); });
    });
  }
  Ptr getSums(Val row, Val column) {
    return sums + (row * width + column) * bytes;
  }
  /// `column` starts a panel.
  Ptr getPacked(Val column, Val step) {
    return packed + (column * slab + step * lanes) * bytes;
  }

  void pack(const OffsetTable &columns, const OffsetTable &along, Val steps) {
    Val zero = task.i64(0);
    auto packVectors = [&](Val panel, Val lane, int64_t count) {
      Val first = columns[panel + lane];
      task.loop(zero, steps, 1, [&](Val step) {
        Val raw = right.getPointer(task, first + along[step])
                      .load(task.getLanesType(count, right.getBytes()), 1);
        product.store(task, getPacked(panel, step) + lane * bytes,
                      product.getFactor(task, product.columns, raw, count));
      });
    };
    auto packColumns = [&](Val panel, Val lane) {
      Vals firsts;
      for (int64_t next : llvm::seq(kGroup))
        firsts.push_back(columns[panel + lane + next]);
      auto store = [&](Val step, Val raw) {
        product.store(task, getPacked(panel, step) + lane * bytes,
                      product.getFactor(task, product.columns, raw, kGroup));
      };
      // A factor that is contiguous in depth is turned in squares.
      Val turned = zero;
      if (product.depth.size() == 1) {
        turned = task.test(isEqual(right.getInnerStride(), 1))
                     .select(steps / kGroup * kGroup, zero);
        task.loop(zero, turned, kGroup, [&](Val step) {
          Vals square = llvm::map_to_vector(firsts, [&](Val first) {
            return right.getPointer(task, first + along[step])
                .load(task.getLanesType(kGroup, right.getBytes()), 1);
          });
          for (auto [next, raw] : llvm::enumerate(task.transpose(square)))
            store(step + static_cast<int64_t>(next), raw);
        });
      }
      task.loop(turned, steps, 1, [&](Val step) {
        store(step, task.pack(llvm::map_to_vector(firsts, [&](Val first) {
          return right.load(task, first + along[step]);
        })));
      });
    };
    task.loop(zero, numColumns, lanes, [&](Val panel) {
      task.when(
          columns.isConsecutive(panel, lanes, right.getBytes()),
          [&] { packVectors(panel, zero, lanes); },
          [&] {
            task.loop(zero, task.i64(lanes), kGroup, [&](Val lane) {
              task.when(
                  columns.isConsecutive(panel + lane, kGroup, right.getBytes()),
                  [&] { packVectors(panel, lane, kGroup); },
                  [&] { packColumns(panel, lane); });
            });
          });
    });
  }

  /// Each slab has sums of its own, which keeps the error of a long one small.
  void multiply(const OffsetTable &rows, const OffsetTable &along, Val row,
                Val column, Val steps) {
    SmallVector<Ptr> firsts;
    for (int64_t next : llvm::seq(kStripRows))
      firsts.push_back(left.getPointer(task, rows[row + next]));
    Vals totals = task.loop(
        task.i64(0), steps, 1, Vals(kStripRows, product.getZero(task, lanes)),
        [&](Val step, Vals tile) {
          Val panel = product.load(task, getPacked(column, step), lanes);
          Val offset = along[step];
          for (auto [first, sum] : llvm::zip_equal(firsts, tile)) {
            Val raw = (first + offset)
                          .load(task.getIntegerType(8 * left.getBytes()), 1);
            Val factor = product.getFactor(task, product.rows, raw);
            sum = product.multiplyAdd(task, task.splat(factor, lanes), panel,
                                      sum);
          }
          return tile;
        });
    for (auto [next, total] : llvm::enumerate(totals)) {
      Ptr place = getSums(row + static_cast<int64_t>(next), column);
      product.store(task, place,
                    product.add(task, product.load(task, place, lanes), total));
    }
  }

  void storeBlock(const OffsetTable &rows, const OffsetTable &columns) {
    Val zero = task.i64(0);
    auto storeColumns = [&](Val column, int64_t count) {
      task.loop(zero, numRows, 1, [&](Val row) {
        product.finish(task, rows[row] + columns[column],
                       product.load(task, getSums(row, column), count), count);
      });
    };
    task.loop(zero, numColumns, lanes, [&](Val panel) {
      task.when(
          columns.isConsecutive(panel, lanes, product.getOutput().getBytes()),
          [&] { storeColumns(panel, lanes); },
          [&] {
            task.loop(panel, numColumns.min(panel + lanes), 1,
                      [&](Val column) { storeColumns(column, 0); });
          });
    });
  }

  /// The columns that are packed together where a panel is not contiguous.
  static constexpr int64_t kGroup = 8;

  const Contraction &product;
  const Operand &left = product.getInput(product.rows);
  const Operand &right = product.getInput(product.columns);
  const int64_t bytes = product.getBytes();
  Expr depth = product.count(product.depth);
  TaskBuilder task;
  /// The columns of a panel, the most rows and columns of a block, and the most
  /// steps of a slab.
  const int64_t lanes, maxRows, width, slab;
  Ptr packed = task.allocateScratch(width * slab * bytes);
  Ptr sums = task.allocateScratch(maxRows * width * bytes);
  Val numRows, numColumns;
};
} // namespace

Candidate cpu::getProduct(CpuHostBuilder &host, const Contraction &product) {
  Schedule settings = getSchedule("product", product.op);
  // Packing costs about as much as two rows do without it.
  Expr pays = both(isLess(2, product.count(product.rows.loops)),
                   isLess(2, product.count(product.columns.loops)));
  return {settings, 1, 0,
          [&host, &product, settings] {
            ProductTask(host, product, settings).run();
          },
          pays};
}
