"""Draws a labelled set for the example detector."""

def _shapes_set_impl(ctx):
    images = ctx.actions.declare_directory(ctx.label.name + "/images")
    ctx.actions.run(
        outputs = [images, ctx.outputs.labels],
        executable = ctx.executable._draw,
        arguments = [images.dirname, str(ctx.attr.count), str(ctx.attr.seed)],
    )
    return [DefaultInfo(files = depset([images]))]

_shapes_set = rule(
    implementation = _shapes_set_impl,
    attrs = {
        "count": attr.int(),
        "labels": attr.output(),
        "seed": attr.int(),
        # Built as the tests build it, so that it is compiled once.
        "_draw": attr.label(default = "//examples:draw_shapes", executable = True, cfg = "target"),
    },
)

def shapes_set(name, count, seed):
    """Makes a folder of pictures, and their labels in `name`/instances.json.

    Args:
      name: The target that holds the pictures.
      count: How many.
      seed: Different seeds share no picture.
    """
    _shapes_set(name = name, labels = name + "/instances.json", count = count, seed = seed)
