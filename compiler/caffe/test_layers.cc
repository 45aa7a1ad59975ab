#include "compiler/caffe/test_layers.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "compiler/caffe/caffe.pb.h"
#include "runtime/format/tensor.h"

namespace kiln {
namespace {

std::string RandomWeights(const std::vector<Shape>& shapes) {
  std::mt19937 random(1);
  caffe::Weights weights;
  caffe::Weights::Layer& layer = *weights.add_layer();
  layer.set_name("y");
  for (const Shape& shape : shapes) {
    caffe::Blob& blob = *layer.add_blobs();
    blob.mutable_shape()->mutable_dim()->Assign(shape.begin(), shape.end());
    for (int64_t i = 0; i < ElementCount(shape); ++i)
      blob.add_data(random() % 100 / 100.0f + 0.1f);
  }
  return weights.SerializeAsString();
}

}  // namespace

std::vector<TestNet> TestNets() {
  std::vector<TestNet> nets;
  // The layer reads x, and `before` may make more bottoms for it.
  const auto add = [&](const std::string& layer,
                       const std::vector<Shape>& blobs = {},
                       const std::string& before = "") {
    nets.push_back(
        {absl::StrCat("input: 'x' input_dim: [1, 4, 7, 8] ", before,
                      "layer { name: 'y' bottom: 'x' top: 'y' type: ", layer,
                      " }"),
         RandomWeights(blobs)});
  };
  add("'Convolution' convolution_param { num_output: 6 group: 2 kernel_h: 3 "
      "kernel_w: 2 pad_h: 1 pad_w: 0 stride: 2 dilation: 2 }",
      {{6, 2, 3, 2}, {6}});
  add("'Deconvolution' convolution_param { num_output: 6 group: 2 kernel_size: "
      "4 pad: 1 stride: 2 bias_term: false }",
      {{4, 3, 4, 4}});
  add("'InnerProduct' inner_product_param { num_output: 3 }", {{3, 224}, {3}});
  add("'BatchNorm' batch_norm_param { eps: 0.01 }", {{4}, {4}, {1}});
  add("'Scale' scale_param { bias_term: true }", {{4}, {4}});
  add("'PReLU'", {{4}});
  for (const std::string pool : {"MAX", "AVE"}) {
    for (const char* window :
         {"kernel_size: 3 stride: 2", "kernel_size: 2 stride: 2 pad: 1",
          "kernel_size: 3 stride: 3 pad: 1",
          "kernel_size: 3 stride: 2 ceil_mode: false",
          "global_pooling: true"}) {
      add(absl::StrCat("'Pooling' pooling_param { pool: ", pool, " ", window,
                       " }"));
    }
  }
  for (const char* layer :
       {"'AbsVal'", "'BNLL'", "'Dropout'", "'ELU'",
        "'Exp' exp_param { base: 2 scale: 0.5 shift: 1 }",
        "'Flatten' flatten_param { axis: 1 end_axis: 2 }",
        "'LRN' lrn_param { local_size: 3 alpha: 0.5 }",
        "'Permute' permute_param { order: [0, 2, 3, 1] }",
        "'Power' power_param { power: 1.5 scale: 0.5 shift: 2 }",
        "'ReLU' relu_param { negative_slope: 0.1 }", "'ReLU6'", "'Sigmoid'",
        "'Softmax'", "'TanH'"})
    add(layer);
  add("'LRN' lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL "
      "}");
  add("'Reshape' reshape_param { axis: 1 num_axes: 2 shape { dim: [0, -1, 1] } "
      "}");
  const std::string twice =
      "layer { name: 'a' type: 'TanH' bottom: 'x' top: 'a' } layer { name: 'b' "
      "type: 'ReLU' bottom: 'a' top: 'a' }";
  for (const char* layer : {"'Concat' concat_param { axis: 2 }",
                            "'Eltwise' eltwise_param { coeff: [2, -1] }",
                            "'Eltwise' eltwise_param { operation: PROD }",
                            "'Eltwise' eltwise_param { operation: MAX }"})
    add(absl::StrCat(layer, " bottom: 'a'"), {}, twice);
  add("'Crop' bottom: 'b' crop_param { axis: 3 offset: 2 }", {},
      "layer { name: 'a' type: 'Slice' bottom: 'x' top: 'a' top: 'b' "
      "slice_param { axis: 3 slice_point: 3 } }");
  return nets;
}

}  // namespace kiln
