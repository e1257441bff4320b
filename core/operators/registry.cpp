#include "core/operators/registry.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/operators/annotation_key.h"
#include "core/operators/catalog.h"
#include "core/operators/old_meaning.h"
#include "core/operators/onnx/onnx_operator.h"

namespace mxcore {
namespace {

/// A finished Catalog, indexed by every name.
struct Index {
  explicit Index(Catalog collected) : catalog(std::move(collected)) {
    for (const OperatorDefinition& definition : catalog.definitions()) {
      enter(definition.description.name, definition);
      for (const std::string& alias : definition.description.aliases) enter(alias, definition);
    }
  }
  void enter(const std::string& name, const OperatorDefinition& definition) {
    ensure(by_name.emplace(name, &definition).second, "no two operators of a domain share a name");
  }

  Catalog catalog;
  std::map<std::string, const OperatorDefinition*, std::less<>> by_name;
};

Catalog mxnet_operators() {
  Catalog catalog;
  add_activations(catalog);
  add_arithmetic(catalog);
  add_attention(catalog);
  add_boxes(catalog);
  add_convolution(catalog);
  add_creation(catalog);
  add_ctc(catalog);
  add_deconvolution(catalog);
  add_indexing(catalog);
  add_instance_normalization(catalog);
  add_joining(catalog);
  add_losses(catalog);
  add_matrices(catalog);
  add_multibox(catalog);
  add_normalization(catalog);
  add_numpy(catalog);
  add_ordering(catalog);
  add_padding(catalog);
  add_pooling(catalog);
  add_products(catalog);
  add_rearranging(catalog);
  add_recurrent(catalog);
  add_reductions(catalog);
  add_regions(catalog);
  add_repeating(catalog);
  add_reshaping(catalog);
  add_resizing(catalog);
  add_sequences(catalog);
  add_slicing(catalog);
  add_softmax(catalog);
  add_sparse(catalog);
  add_unary(catalog);
  return catalog;
}

Catalog onnx_catalog() {
  Catalog catalog;
  add_onnx_operators(catalog);
  return catalog;
}

const Index& index_of(Domain domain) {
  if (domain == Domain::onnx) {
    static const Index onnx(onnx_catalog());
    return onnx;
  }
  static const Index mxnet(mxnet_operators());
  return mxnet;
}

}  // namespace

void Catalog::define(Strings names, std::string summary, std::function<std::unique_ptr<Operator>()> make) {
  const std::unique_ptr<Operator> defaults = make();
  Fields fields;
  defaults->declare(fields);
  OperatorDefinition& definition = definitions_.emplace_back();
  definition.description = {names.front(), {names.begin() + 1, names.end()}, std::move(summary), fields.describe()};
  definition.count_attribute = defaults->count_attribute();
  if (definition.count_attribute.empty()) definition.inputs = defaults->possible_inputs();
  definition.make = std::move(make);
}

const OperatorDefinition* lookup_operator(std::string_view name, Domain domain) {
  const bool has_prefix = name.starts_with(onnx_prefix);
  if (domain == Domain::onnx && !has_prefix) return lookup_operator(text("{}{}", onnx_prefix, name));
  const auto& by_name = index_of(has_prefix ? Domain::onnx : domain).by_name;
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const OperatorDefinition& find_operator(std::string_view name, Domain domain) {
  if (const OperatorDefinition* definition = lookup_operator(name, domain)) return *definition;
  Strings names;
  for (const auto& [known, definition] : index_of(domain).by_name) names.push_back(known);
  fail(Fault::unsupported, "unknown operator {}{}", quote(name), suggestion(name, names));
}

Strings operator_names(Domain domain) {
  Strings names;
  for (const OperatorDefinition& definition : index_of(domain).catalog.definitions()) {
    names.push_back(definition.description.name);
  }
  std::ranges::sort(names);
  return names;
}

std::shared_ptr<const Operator> create_operator(const OperatorDefinition& definition, const Options& attributes) {
  Options options = attributes;
  std::erase_if(options, [](const auto& option) { return is_annotation(option.first); });
  std::unique_ptr<Operator> op = definition.make();
  if (auto* const changed = dynamic_cast<HasOldMeaning*>(op.get())) {
    changed->old_meaning = attributes.contains(old_meaning_key);
  }
  configure(*op, options);
  op->validate();
  return op;
}

}  // namespace mxcore
