"""Error messages of the libraries that trainers are built on."""

from maskconv.trainers.symptoms import (
    CHECK_COCO,
    CHECK_CONFIG,
    CHECK_MASKS,
    ONLY_RULES_OUT_FILES,
    OUT_OF_RANGE_CAUSES,
    Symptom,
    label_out_of_range,
    lookup_out_of_range,
    value_is_no_class,
    wrong_number_type,
    wrong_shape,
)

# Paddle's errors.

_PADDLE = (
    value_is_no_class(r"label\S{0,12} (?:of \S+ )?expected >= 0 .{0,60}?but got (?P<value>-?\d+)"),
    value_is_no_class(r"Target (?P<value>-?\d+) is out of (?:upper|lower) bound"),
    label_out_of_range(
        r"label should not (?:be )?out of|value of label\S{0,12} expected"
        r"|label >= 0 && label < feature_size"
    ),
)


# TensorFlow's and Keras's errors.

_TENSORFLOW = (
    value_is_no_class(r"label value of (?P<value>-?\d+|N) which is outside"),
    label_out_of_range(r"\blabels\W? out of bound"),
    wrong_shape(r"logits\W? and \W?labels\W? must have the same (?:first dimension|shape)"),
    wrong_number_type(
        r"parameter \Wlabels\W has DataType \w+ not in list of allowed values",
        "`tf.cast(mask, tf.int32)`",
    ),
    lookup_out_of_range(r"indices(?:\[[\d, ]*\])? = -?\d+ is not in \[0, ?\d+\)"),
)


# The errors of pycocotools, and of the loaders that are built on it.

_PYCOCOTOOLS = (
    Symptom(
        r"Invalid RLE mask representation",
        "An RLE mask has more pixels than its size allows",
        "The `counts` of a segmentation add up to more than the height times the width in its "
        "`size`. The size was changed without encoding the mask again, or the text of `counts` "
        "was damaged, as when Python bytes are saved with str().",
        (CHECK_COCO,),
        "A clean check only rules out the file. Then look at code that resizes or encodes masks.",
    ),
    Symptom(
        r"Argument \Wbb\W has incorrect type|Exception: input type is not supported",
        "A polygon has fewer than three points",
        "pycocotools takes a first polygon of four numbers for a box, and cannot read a shorter "
        "one. A rectangle, a line or a point was probably exported as a polygon.",
        (CHECK_COCO,),
        "A clean check only rules out the file. Then look at code that crops polygons.",
    ),
    Symptom(
        r"Annotation ids (?:in .{1,400}? )?are not unique",
        "Two annotations in the COCO file have the same id",
        "The ids were counted anew for each image, or two files were joined. An id must be unique "
        "in the whole file, or pycocotools puts one annotation in the place of the other. The "
        "check names them, and gives the command that numbers them again.",
        (CHECK_COCO,),
    ),
    Symptom(
        r"KeyError: \W(?P<key>iscrowd|area|bbox|segmentation|category_id|file_name)\W",
        "An entry of the COCO file has no `{key}`",
        "Some exporters leave out keys that loaders need. The check names the entries, and gives "
        "a command where the key can be worked out from the outline.",
        (CHECK_COCO,),
        "Other code gives this error too, for any dict without that key.",
    ),
)


# The errors of segmentation_models_pytorch, besides those that PyTorch gives for it.

_SMP = (
    Symptom(
        r"ignore_index\W{0,2} parameter is not supp(?:or|ro)ted for",  # Older versions misspell it.
        "get_stats takes an ignore value only in multiclass mode",
        "If the masks have ignored pixels, use mode='multiclass' with num_classes=2. If they have "
        "none, leave ignore_index out. A 255 that means the foreground must become 1 first.",
        ("maskconv check LABELS --num-classes 2",),
    ),
    Symptom(
        r"ignore_index\W{0,2} should be outside the class values range",
        "get_stats cannot ignore a value that is also a class",
        "If that value marks unlabeled pixels, store those as 255, count the classes from 0, and "
        "pass ignore_index=255. If it is the background, leave ignore_index out.",
        (f"{CHECK_MASKS} --ignore-index 255",),
    ),
)


# PyTorch's errors, as the CPU and the GPU word them.

_CHECK_BINARY = "maskconv check LABELS --num-classes 2"

EMPTY_DATASET = Symptom(
    r"num_samples ?= ?0",
    "The dataset is empty",
    "The loader found no file: the path in the config is wrong or relative to another folder, "
    "the subfolders have other names, or the files end in uppercase (.JPG).",
    (CHECK_CONFIG,),
)
# NumPy, which Keras's to_categorical uses too, says "axis".
LOOKUP_OUT_OF_RANGE = lookup_out_of_range(
    r"index -?\d+ is out of bounds for (?:dimension|axis) \d+ with size [1-9]"
    r"|idx_dim >= 0 && idx_dim < index_size|index < sizes\[i\] &&"
)
_PYTORCH = (
    value_is_no_class(r"(?:Target|label) (?P<value>-?\d+|N) is out of bounds"),
    label_out_of_range(
        r"(?:\bt|cur_target) ?>= ?0 ?(?:&|&amp;)+ ?(?:t|cur_target) ?(?:<|&lt;) ?n_classes"
    ),
    Symptom(
        r"Class values must be (?:smaller than num_classes|non-negative)",
        "One-hot encoding met a label that is not a class",
        "A Dice loss often encodes labels this way. one_hot has no ignore value, so the code must "
        f"leave those pixels out first. {OUT_OF_RANGE_CAUSES}",
        (f"{CHECK_MASKS} --ignore-index none", CHECK_CONFIG),
        ONLY_RULES_OUT_FILES,
    ),
    Symptom(
        r"elements of target should be between 0 and 1|target_val >= (?:zero|0)",
        "A binary loss got a label that is not between 0 and 1",
        "Most likely the masks hold 0 and 255, and the loss needs 0 and 1. It has no ignore "
        "value. BCEWithLogitsLoss gives no error for the same masks, but a loss that is often "
        "negative.",
        (_CHECK_BINARY,),
        "A clean check only rules out the files. Then look for a Normalize or a resize of the "
        "mask, and for pixels that hold the ignore value.",
    ),
    Symptom(
        r"elements of input should be between 0 and 1|input_val >= (?:zero|0)",
        "A binary loss got a prediction that is not between 0 and 1",
        "The model's output has no sigmoid, or it has become NaN. Use BCEWithLogitsLoss on the "
        "output without a sigmoid.",
        (_CHECK_BINARY,),
        "The labels are usually not the cause, but masks of 0 and 255 can lead to NaN.",
    ),
    wrong_shape(
        r"only batches of spatial targets supported|shape of the mask \[[\d, ]*\] at index"
        r"|Target size \(.{1,80}?\) (?:must be the same as|that is different to the) input size"
        r"|size mismatch \(got input: ?\[[\d, ]*\] ?, target"
        r"|input and target batch or spatial sizes"
        # Three channels of a color mask pass for the probabilities of three classes.
        r"|Expected floating point type for target with class probabilities"
    ),
    wrong_number_type(
        r"expected (?:object of )?scalar type Long but (?:found|got)"
        r"|expected target dtype to be Long|one_hot is only applicable to index tensor"
        r"|(?:gather|scatter)\w*\(\): Expected dtype \S+ for index"
        r"|nll_loss\w*\W{1,3}not implemented for \W(?:Int|Float|Double|Byte|Char|Short|Bool)",
        "`mask.long()`",
    ),
    Symptom(
        r"result type Float can\W?t be cast to the desired output type (?:Long|Byte|Int|Bool)"
        r"|Found dtype (?:Long|Byte|Int|Bool|Double) but expected Float",
        "A binary loss needs the labels as floating-point numbers",
        "Convert them in the loader, with `mask.float()`. They must be 0 and 1, not 0 and 255.",
        (_CHECK_BINARY,),
        "Arithmetic outside the loss can give the same error. Look at the line that the "
        "traceback names.",
    ),
    EMPTY_DATASET,
    LOOKUP_OUT_OF_RANGE,
)


# NumPy's errors.

_NUMPY = (
    Symptom(
        r"module \Wnumpy\W has no attribute \W(?:int|float|bool|object)\W",
        "The trainer is older than your NumPy: the labels are not the cause",
        "NumPy 1.24 removed names such as np.int. In the line that the traceback names, delete "
        "the `np.` before that name. Or install a NumPy below 1.24 for this trainer.",
        ('python -c "import numpy; print(numpy.__version__)"',),
    ),
)


# CUDA's errors, which any framework passes on.

# No other word before the number, since a log also counts its steps past 700.
_ERROR_NUMBER = r"(?:cuda|error)(?:\W{1,4}(?:code|number))?\W{0,4}"

FAILED_ASSERTION = Symptom(
    rf"{_ERROR_NUMBER}710\b|device-side assert",
    "CUDA error 710: an assertion failed on the GPU",
    f"In segmentation this is nearly always a label out of range. {OUT_OF_RANGE_CAUSES}",
    (CHECK_MASKS, CHECK_CONFIG),
    f"One batch on the CPU gives a clearer error. {ONLY_RULES_OUT_FILES}",
)
LAUNCH_FAILURE = Symptom(
    rf"{_ERROR_NUMBER}719\b|unspecified launch failure",
    "CUDA error 719: a GPU kernel stopped",
    "Paddle reports a failed assertion this way, so a label or class out of range is a likely "
    "cause. A driver fault or a Paddle build for another CUDA gives the same error.",
    (CHECK_CONFIG, CHECK_MASKS),
    "The assertion's text is further up in the log. A clean check only rules out the files.",
)
ILLEGAL_ACCESS = Symptom(
    rf"{_ERROR_NUMBER}700\b|illegal memory access",
    "CUDA error 700: a GPU kernel read outside its memory",
    "A label out of range can do this, but often the labels are not the cause.",
    (CHECK_CONFIG, CHECK_MASKS),
    "A clean check only rules out the files. Then try the CPU, a newer framework, or "
    "CrossEntropyLoss alone.",
)
_CUDA = (FAILED_ASSERTION, LAUNCH_FAILURE, ILLEGAL_ACCESS)


# CUDA's come last: a failed assertion further up in the log says more than the error that follows.
SYMPTOMS = (
    *_PADDLE,
    *_TENSORFLOW,
    *_PYCOCOTOOLS,
    *_SMP,
    *_PYTORCH,
    *_NUMPY,
    *_CUDA,
)
