load("//tools:cc.bzl", "kiln_library", "kiln_test")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "presets",
    srcs = [
        "class_names.cc",
        "contract.cc",
        "contract_text.cc",
        "decoder_choice.cc",
        "preset.cc",
        "spellings.cc",
    ],
    hdrs = [
        "class_names.h",
        "contract.h",
        "contract_text.h",
        "decoder_choice.h",
        "preset.h",
        "spellings.h",
    ],
    implementation_deps = [
        ":presets_text",
        "//base",
        "//base:yaml",
        "//vision/core",
        "@yaml",
    ],
    deps = [
        "//runtime",
        "//runtime/format:metadata_proto",
        "@absl",
    ],
)

embed_text(
    name = "presets_text",
    src = "presets.yaml",
)

kiln_test(
    name = "presets_test",
    size = "small",
    srcs = [
        "contract_test.cc",
        "preset_test.cc",
    ],
    deps = [
        ":presets",
        "//base:testing",
        "@absl",
    ],
)
