load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "report",
    srcs = [
        "accuracy_json.cc",
        "artifact.cc",
        "baseline_json.cc",
        "chart.cc",
        "collect.cc",
        "dashboard.cc",
        "dashboard_trends.cc",
        "evidence.cc",
        "job_baseline.cc",
        "page.cc",
        "render.cc",
        "report.cc",
        "report_json.cc",
        "seal.cc",
        "setup.cc",
        "soak_charts.cc",
    ],
    hdrs = [
        "accuracy_json.h",
        "artifact.h",
        "baseline_json.h",
        "chart.h",
        "collect.h",
        "dashboard.h",
        "dashboard_trends.h",
        "evidence.h",
        "job_baseline.h",
        "page.h",
        "render.h",
        "report.h",
        "report_json.h",
        "seal.h",
        "setup.h",
        "soak_charts.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        ":pages/accuracy.html_text",
        ":pages/chart.html_text",
        ":pages/head.html_text",
        ":pages/job.html_text",
        ":pages/junit.xml_text",
        ":pages/lab.html_text",
        ":pages/report.html_text",
        ":pages/report.md_text",
        ":pages/score_row.html_text",
        ":pages/setup.html_text",
        ":pages/soak.html_text",
        "//base:page_template",
        "//base:sha256",
        "//farm/lab",
        "//runtime/format",
        "//verify/accuracy",
        "//vision/presets",
        "@openssl",
        "@protobuf",
    ],
    deps = [
        "//base",
        "//farm/analysis",
        "//farm/analysis:baseline_proto",
        "//farm/protocol",
        "//farm/protocol:lab_proto",
        "//farm/protocol:run_proto",
        "//farm/store",
        "//runtime/format:metadata_proto",
        "@absl",
        "@json",
    ],
)

PAGES = glob(["pages/*"])

[
    embed_text(
        name = page + "_text",
        src = page,
    )
    for page in PAGES
]

cc_test(
    name = "report_test",
    size = "small",
    srcs = ["report_test.cc"],
    data = glob(["testdata/**"]),
    deps = [
        ":report",
        "//base",
        "//base:sha256",
        "//base:testing",
        "//farm/analysis:simulation",
        "@absl",
        "@json",
        "@openssl",
        "@protobuf",
    ],
)

cc_binary(
    name = "simulate_reports",
    testonly = True,
    srcs = ["simulate_reports.cc"],
    deps = [
        ":report",
        "//base",
        "//base/flags",
        "//farm/analysis:simulation",
        "@absl",
        "@protobuf",
    ],
)
