import os

from capnet.alt import AltTexts


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def fill(folder, text="A dog.", *, pages=None, root=None):
    """Write `text` for every image, or with None each image's own path. Returns the job."""

    def describe(photos):
        return [text or os.path.relpath(photo, folder).replace(os.sep, " ") for photo in photos]

    job = AltTexts(describe, root)
    job.diff = "".join(job.diffs(pages or [folder], write=True))
    return job
