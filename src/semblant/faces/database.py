"""Open the face database for writing, and delete it."""

from functools import partial

from semblant.storage.attached_databases import FACE_DATABASE
from semblant.storage.attached_writer import open_attached_writer, open_transaction

open_face_writer = partial(open_attached_writer, database=FACE_DATABASE)
write_transaction = partial(open_transaction, database=FACE_DATABASE)
delete_face_database = FACE_DATABASE.delete_files
