// How the families of operators enter the registry.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/operators/registry.h"

namespace mxcore {

/// The operators of one domain, while they are being collected.
class Catalog {
 public:
  /// `names` are the operator's own and then its aliases. Each instance starts as a copy of `prototype`.
  template <class Kind>
  void add(Strings names, std::string summary, Kind prototype) {
    define(std::move(names), std::move(summary), [prototype = std::move(prototype)]() -> std::unique_ptr<Operator> {
      return std::make_unique<Kind>(prototype);
    });
  }

  const std::vector<OperatorDefinition>& definitions() const { return definitions_; }

 private:
  void define(Strings names, std::string summary, std::function<std::unique_ptr<Operator>()> make);

  std::vector<OperatorDefinition> definitions_;
};

// Each of these is in the file of its name.
void add_activations(Catalog& catalog);
void add_arithmetic(Catalog& catalog);
void add_attention(Catalog& catalog);
void add_boxes(Catalog& catalog);
void add_convolution(Catalog& catalog);
void add_creation(Catalog& catalog);
void add_ctc(Catalog& catalog);
void add_deconvolution(Catalog& catalog);
void add_indexing(Catalog& catalog);
void add_instance_normalization(Catalog& catalog);
void add_joining(Catalog& catalog);
void add_losses(Catalog& catalog);
void add_matrices(Catalog& catalog);
void add_multibox(Catalog& catalog);
void add_normalization(Catalog& catalog);
void add_numpy(Catalog& catalog);
void add_ordering(Catalog& catalog);
void add_padding(Catalog& catalog);
void add_pooling(Catalog& catalog);
void add_products(Catalog& catalog);
void add_rearranging(Catalog& catalog);
void add_recurrent(Catalog& catalog);
void add_reductions(Catalog& catalog);
void add_regions(Catalog& catalog);
void add_repeating(Catalog& catalog);
void add_reshaping(Catalog& catalog);
void add_resizing(Catalog& catalog);
void add_sequences(Catalog& catalog);
void add_slicing(Catalog& catalog);
void add_softmax(Catalog& catalog);
void add_sparse(Catalog& catalog);
void add_unary(Catalog& catalog);

}  // namespace mxcore
