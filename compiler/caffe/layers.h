#ifndef KILN_COMPILER_CAFFE_LAYERS_H_
#define KILN_COMPILER_CAFFE_LAYERS_H_

#include "compiler/caffe/caffe.pb.h"
#include "compiler/source/assembler.h"

namespace kiln {

using Blobs = google::protobuf::RepeatedPtrField<caffe::Blob>;

// The layer in terms of ONNX's operators. Both arguments must outlive it.
SourceOp DescribeLayer(const caffe::Layer& layer, const Blobs& blobs);

}  // namespace kiln

#endif  // KILN_COMPILER_CAFFE_LAYERS_H_
