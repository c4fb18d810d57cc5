"""The sets of labels under one path, and the choice among them."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from maskconv.dataset.folders import Folder, open_folder, selected
from maskconv.dataset.image_folders import kind_of_folder
from maskconv.dataset.split_files import YAML_SUFFIXES, read_tree, split_lists
from maskconv.files import journal
from maskconv.files.listing import join, nothing_found, stem, with_suffix
from maskconv.files.volumes.reading import is_volume
from maskconv.formats.format import Candidate, Claim
from maskconv.formats.label_files import skipped
from maskconv.formats.table import PLAIN_MASKS, all_formats, format_named
from maskconv.formats.unsupported import refusal, refusal_of_images, unread_labels
from maskconv.messages import path_word, some
from maskconv.model import Finding, LabelError
from maskconv.opening import mask_choices
from maskconv.opening.discovery import Discovery, LabelSet, discover
from maskconv.opening.options import Opening
from maskconv.opening.plain_masks import Images
from maskconv.options import Decoding
from maskconv.questions import Answer, question

NO_OUTPUTS = "?"  # No output is in this format, so all of them are left out.


@dataclass(frozen=True)
class Choice:
    """What is to be read under one path, and what lies around it."""

    everything: Folder
    label_sets: list[LabelSet]
    others: list[LabelSet] = field(default_factory=list)  # that are left out
    images: Images = field(default_factory=Images)
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()

    @property
    def lists(self) -> list[str]:
        return [join(self.everything.root, name) for name in split_lists(self.everything.tree)]


def choose(path: str, options: Opening) -> Choice:
    named = options.source
    is_one_file = os.path.isfile(path) and not is_volume(path)
    if named and is_one_file and not format_named(named).holds.pixels:
        # There is nothing to choose, and a first look at a large file is a second reading.
        folder = open_folder(path, options.selection, images=options.images)
        return Choice(folder, [LabelSet(named, folder, Claim(folder.names))])
    everything, found = _discover(path, options, NO_OUTPUTS)
    if not found.label_sets:  # What maskconv wrote is read only where there is nothing else.
        everything, found = _discover(path, options, named)
    present = [s for s in found.label_sets if not _are_parts(s, found.label_sets, options)]
    boxes: list[LabelSet] = []
    if present[1:] and not named:
        present = _without_companions(present, everything)
        boxes = _only_boxes(present, options.decoding.encoding)
        present = [labels for labels in present if not any(labels is box for box in boxes)]
    fitting = _in_format(present, named) if named else present
    chosen = selected(everything, options.selection)
    if not fitting and named:  # Its own listing may still find some, or says what is missing.
        rest = chosen
        if _is_made_of_images(named):  # The user knows better than a layout, but photos stay out.
            of_images = (labels for labels in present if _is_made_of_images(labels.name))
            rest = replace(chosen, names=sorted(n for s in of_images for n in s.claim.names))
            present = [labels for labels in present if not _is_made_of_images(labels.name)]
        return Choice(everything, [LabelSet(named, rest, Claim([]))], present, found.images)
    if not fitting:
        raise no_labels(chosen, options.decoding.encoding)
    if not named and all(labels.is_plain for labels in present):
        _require_masks(present[0], everything, present[0].images or found.images, options)
    if named and _takes_together(fitting, named, options):
        present = [labels for labels in present if not labels.is_plain]
        fitting = [mask_choices.as_one(fitting)]
    if not options.takes_all:
        fitting = [_the_one(fitting, everything, found.images, options)]
    images = fitting[0].images or found.images
    if not options.checking:
        mask_choices.require_one_photo_each(fitting[0], everything, images, options)
    others = [labels for labels in present if not any(labels is taken for taken in fitting)]
    notes = [f"Left out {described(s)}. {_to_read(s, fitting[0].name)}" for s in others]
    notes += (f"Left out {described(labels)}, with only boxes and no outlines." for labels in boxes)
    notes += images.notes
    notes += unread_labels(everything.root, everything.names)
    findings = _unknown_files(everything, found.unknown) if options.takes_all else []
    return Choice(everything, fitting, others, found.images, notes, findings)


def layers_among(paths: Sequence[str], options: Opening) -> Choice | None:
    """Several files of shapes in one folder are one dataset. Each may hold a class of it."""
    homes = set(map(os.path.dirname, paths))
    name = format_of_layers(paths, options.source) if paths[1:] and len(homes) == 1 else None
    if name is None or not all(map(os.path.isfile, paths)):
        return None
    home = homes.pop() or "."
    everything = open_folder(home, images=options.images, out=options.out, wanted=NO_OUTPUTS)
    names = sorted(map(os.path.basename, paths))
    return Choice(everything, [LabelSet(name, replace(everything, names=names), Claim(names))])


def format_of_layers(paths: Sequence[str], named: str | None) -> str | None:
    """By their suffix. Unless the format is named, .json does not count, since others have it."""
    for name, source in all_formats():
        suffixes = source.suffixes if named == name else source.suffixes[:1]
        is_wanted = source.holds.finds_photos and named in (None, name)
        if is_wanted and len(with_suffix(paths, suffixes)) == len(paths):
            return name
    return None


def _discover(path: str, options: Opening, wanted: str | None) -> tuple[Folder, Discovery]:
    everything = open_folder(path, images=options.images, out=options.out, wanted=wanted)
    chosen = selected(everything, options.selection)
    return everything, discover(everything, chosen, options)


def _without_companions(label_sets: list[LabelSet], everything: Folder) -> list[LabelSet]:
    """A trainer may need the same labels in several forms. The journal names the complete one."""
    written = journal.read(everything.root or ".")
    name = journal.format_in(everything.root or ".")
    if written is None or not any(labels.name == name for labels in label_sets):
        return label_sets
    files = set(written.files)
    return [s for s in label_sets if s.name == name or not files.issuperset(s.claim.names)]


def _only_boxes(label_sets: Sequence[LabelSet], encoding: str) -> list[LabelSet]:
    """A detector's labels, where other labels of the photos can give masks."""
    boxes = []
    has_others = False
    for labels in label_sets:
        if _lacks_outlines(labels, encoding):
            boxes.append(labels)
        elif labels.masks is None or labels.masks.photos:
            has_others = True
    return boxes if has_others else []


def _lacks_outlines(labels: LabelSet, encoding: str) -> bool:
    source = format_named(labels.name)
    if source.lacks_outlines is None:
        return False
    names = labels.folder.candidates(source.suffixes)
    files = (Candidate(join(labels.folder.root, name), encoding) for name in names)
    try:
        return all(map(source.lacks_outlines, filter(source.recognize, files)))
    except LabelError:  # Its reader reports that.
        return False


def _in_format(label_sets: Sequence[LabelSet], name: str) -> list[LabelSet]:
    if known := [labels for labels in label_sets if labels.name == name and not labels.is_plain]:
        return known
    if not _is_made_of_images(name):
        return []
    return [labels for labels in label_sets if labels.name == PLAIN_MASKS]


def _is_made_of_images(name: str) -> bool:
    holds = format_named(name).holds
    return holds.pixels or (holds.bitmaps and not holds.one_file)


def _takes_together(label_sets: Sequence[LabelSet], name: str, options: Opening) -> bool:
    if not all(labels.is_plain for labels in label_sets):
        return False
    if format_named(name).holds.file_for_each_class:
        return True
    # Where each output has the path of its input, several masks of a photo stay what they are.
    kinds = {kind_of_folder(posixpath.dirname(labels.claim.names[0])) for labels in label_sets}
    return options.keeps_folders and len(label_sets) > len(kinds) == 1


def _the_one(
    label_sets: Sequence[LabelSet], everything: Folder, images: Images, options: Opening
) -> LabelSet:
    usual = [labels for labels in label_sets if not labels.claim.is_spare] or label_sets
    if options.prefers_objects:
        spare = [labels for labels in label_sets if labels.claim.is_spare]
        usual = [labels for labels in spare if format_named(labels.name).holds.bitmaps] or usual
    in_layout = [s for s in usual if s.is_known and format_named(s.name).holds.pixels]
    choices = in_masks_dir(label_sets, everything, options) or in_layout or usual
    if not choices[1:]:
        return choices[0]
    known = [name for labels in choices if labels.is_known for name in labels.claim.names]
    answers = [_answer_for(labels, everything, images, known) for labels in choices]
    advice = "Run the command for the one that you want:"
    if together := mask_choices.as_parts(choices) or mask_choices.as_classes(choices, options):
        advice = f"Run the command for the one that you want. The last {together.effect}:"
        answers.append(Answer(together.options))
    message = f"holds several datasets: {some(map(described, choices))}"
    raise question(everything.path, message, advice, answers)


def _are_parts(labels: LabelSet, label_sets: Sequence[LabelSet], options: Opening) -> bool:
    """Images that lie among the labels of another format belong to those."""
    if labels.is_known or labels.images or (options.source and _is_made_of_images(options.source)):
        return False
    others = [other for other in label_sets if format_named(other.name).suffixes]
    homes = {posixpath.dirname(name) for other in others for name in other.claim.names}
    # The PNGs of a panoptic file lie in a folder with its name.
    with_pngs = (other for other in others if format_named(other.name).holds.bitmaps)
    folders = [f"/{stem(name)}/" for other in with_pngs for name in other.claim.names]
    # Mask2Former has that folder beside `annotations`.
    folders += [folder.replace("/annotations/panoptic", "/panoptic") for folder in folders]
    if f"/{labels.claim.names[0]}".startswith(tuple(folders)):
        return True
    home = posixpath.dirname(labels.claim.names[0])
    has_photos = bool(labels.masks and labels.masks.photos)
    if others and all(format_named(other.name).holds.finds_photos for other in others):
        # Shapes name no images, and may be only the outline of the area that masks are of.
        return not has_photos and not kind_of_folder(home)
    is_stray = not labels.claim.names[2:] and not has_photos and not kind_of_folder(home)
    return bool(others) and (is_stray or home in homes)


def _require_masks(labels: LabelSet, everything: Folder, images: Images, options: Opening) -> None:
    """Any gray photo is a valid index mask, so no reader would refuse it."""
    if journal.format_in(everything.root or "."):
        return
    if refused := refusal_of_images(everything.root, labels.claim.names):
        raise LabelError(refused)
    if not images.are_all_photos:
        return
    if refused := refusal(everything.root, everything.names, options.decoding.encoding):
        raise LabelError(refused)
    if (
        labels.images
        or options.checking
        or options.palette
        or options.num_classes
        or options.is_prediction
    ):
        return
    message = f"holds images that look like photos, such as {labels.paths[0]}, and no labels"
    advice = "Give the folder of the labels. If these are masks, say what they hold:"
    answers = [Answer({"source": name}) for name in (PLAIN_MASKS, "rgb", "ids", "instances")]
    raise question(everything.path, message, advice, answers)


def _unknown_files(everything: Folder, paths: Sequence[str]) -> list[Finding]:
    """A trainer's folder has JSON files that maskconv wrote for that trainer."""
    written = journal.read(everything.root or ".") if paths else None
    known = {join(everything.root, name) for name in written.files} if written else set()
    return [skipped(path, "a label file") for path in paths if path not in known]


def described(labels: LabelSet) -> str:
    source = format_named(labels.name)
    first = join(labels.folder.root, labels.claim.names[0])
    if len(labels.claim.names) == 1 and source.holds.one_file:
        return f"the {source.title} {first}"
    return f"the {source.title} such as {first}"


def _to_read(labels: LabelSet, chosen: str) -> str:
    if labels.name == chosen and format_named(chosen).holds.one_file:
        return "To read one of those, give that file."
    if labels.name == chosen or format_named(labels.name).holds.pixels:
        return "To read those, give their folder, or choose them with --include."
    return f"To read those, add --from {labels.name}."


def _answer_for(
    labels: LabelSet, everything: Folder, images: Images, others: Sequence[str]
) -> Answer:
    if not format_named(labels.name).holds.pixels:
        return Answer({"source": labels.name})
    return mask_choices.only(labels, everything, labels.images or images, others)


def no_labels(folder: Folder, encoding: str) -> LabelError:
    if finding := refusal(folder.root, folder.names, encoding):
        return LabelError(finding)
    if folder.path.lower().endswith((".yml", ".yaml", ".py")):
        commands = [("check", "--config", path_word(folder.path))]
        advice = "For a trainer's config:"
        return nothing_found(folder.path, "labels", folder.names, advice, commands)
    advice = "Give a folder of masks or other labels, or a label file."
    return nothing_found(folder.path, "labels", folder.names, advice)


def none_in_format(choice: Choice, name: str, encoding: str) -> LabelError:
    """For a format that was named, and that no file here has."""
    folder = choice.label_sets[0].folder
    if folder.is_one_file and (finding := refusal(folder.root, folder.names, encoding)):
        return LabelError(finding)
    others = choice.others
    if folder.is_one_file:
        others = discover(folder, folder, Opening(decoding=Decoding(encoding))).label_sets
    title = format_named(name).title
    if not others:
        advice = "Give the folder that holds the labels."
        return nothing_found(folder.path, title, folder.names, advice)
    advice = f"Give another folder. For {described(others[0])}:"
    commands = [("convert", path_word(folder.path))]
    return nothing_found(folder.path, title, folder.names, advice, commands)


def in_masks_dir(
    label_sets: Sequence[LabelSet], everything: Folder, options: Opening
) -> list[LabelSet]:
    """Among several sets of labels, those that `masks_dir` names."""
    folders = set()
    for name in with_suffix(everything.tree.get("", ()), YAML_SUFFIXES) if label_sets[1:] else ():
        with suppress(LabelError):  # If it is the class table, its reader stops the run.
            tree = read_tree(join(everything.root, name), options.table_encoding)
            if isinstance(tree, dict) and isinstance(tree.get("masks_dir"), str):
                folders.add(tree["masks_dir"].replace("\\", "/").removeprefix("./").strip("/"))
    return [
        labels
        for labels in label_sets
        if format_named(labels.name).holds.pixels
        and any(f"/{folder}/" in f"/{labels.claim.names[0]}" for folder in folders)
    ]
