"""The methods of `Library` for the user's data. Each imports what it needs, as the others do."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semblant.storage.database import is_sharded

if TYPE_CHECKING:
    import os
    from collections.abc import Iterable

    from semblant.datatypes.hits import Hit, Hits
    from semblant.datatypes.user_data import Album, SavedSearch, TagCorrection
    from semblant.session.cache import SessionCache
    from semblant.user_data.store import UserDataStore
    from semblant.vision.model_pair import ModelPair

    IndexedPicture = str | os.PathLike[str] | Hit | int
    IndexedPictures = IndexedPicture | Iterable[IndexedPicture]


class UserDataMethods:
    """Albums, saved searches and tag corrections. None of these methods waits for `index`.

    An `album` or a `saved_search` is its name or its id. A picture is a hit, a path or an id.
    A sharded library has none of these, and refuses to create any.
    """

    path: Path
    search: Callable[..., Hits]
    _cache: SessionCache

    @property
    def _models(self) -> ModelPair:
        raise NotImplementedError

    @property
    def _user_data(self) -> UserDataStore:
        from semblant.user_data.store import UserDataStore

        return UserDataStore(self.path, self._models, self._cache)

    def list_albums(self) -> list[Album]:
        """List the albums by name. `search(where=album.condition)` returns one's pictures."""
        from semblant.user_data.albums import list_albums

        return [] if is_sharded(self.path) else list_albums(self._user_data)

    def get_album(self, album: str | int) -> Album:
        """Return an album. Its name is compared without case and accents."""
        from semblant.user_data.albums import get_album

        return get_album(self._user_data, album)

    def create_album(self, name: str, pictures: IndexedPictures = ()) -> Album:
        """Create an album, whose name must be new."""
        from semblant.user_data.albums import create_album

        return create_album(self._user_data, name, pictures)

    def rename_album(self, album: str | int, name: str) -> Album:
        """Rename an album, also in the conditions of saved searches."""
        from semblant.user_data.albums import rename_album

        return rename_album(self._user_data, album, name)

    def delete_album(self, album: str | int) -> None:
        """Delete an album. Its pictures stay in the library."""
        from semblant.user_data.albums import delete_album

        delete_album(self._user_data, album)

    def add_to_album(self, album: str | int, pictures: IndexedPictures) -> int:
        """Add pictures to an album, and return how many were not in it."""
        from semblant.user_data.albums import add_album_pictures

        return add_album_pictures(self._user_data, album, pictures)

    def remove_from_album(self, album: str | int, pictures: IndexedPictures) -> int:
        """Remove pictures from an album, and return how many were in it."""
        from semblant.user_data.albums import remove_album_pictures

        return remove_album_pictures(self._user_data, album, pictures)

    def list_saved_searches(self) -> list[SavedSearch]:
        """List the saved searches by name."""
        from semblant.user_data.saved_searches import list_saved_searches

        return [] if is_sharded(self.path) else list_saved_searches(self._user_data)

    def get_saved_search(self, saved_search: str | int) -> SavedSearch:
        """Return a saved search, without running it."""
        from semblant.user_data.saved_searches import get_saved_search

        return get_saved_search(self._user_data, saved_search)

    def save_search(self, name: str, text: str | None = None, **options: Any) -> SavedSearch:
        """Save the arguments of `search` under a new name. `where` may be a list of conditions."""
        from semblant.user_data.saved_searches import save_search

        return save_search(self._user_data, name, {"text": text, **options}, self.search)

    def get_saved_search_arguments(self, saved_search: str | int) -> dict[str, Any]:
        """Return the keyword arguments of `search` that run a saved search."""
        from semblant.user_data.saved_searches import get_search_arguments

        return get_search_arguments(self._user_data, saved_search)

    def run_saved_search(self, saved_search: str | int, **options: Any) -> Hits:
        """Run a saved search. `options` of `search`, such as `limit`, override the saved ones."""
        return self.search(**self.get_saved_search_arguments(saved_search) | options)

    def rename_saved_search(self, saved_search: str | int, name: str) -> SavedSearch:
        """Rename a saved search."""
        from semblant.user_data.saved_searches import rename_saved_search

        return rename_saved_search(self._user_data, saved_search, name)

    def delete_saved_search(self, saved_search: str | int) -> None:
        """Delete a saved search."""
        from semblant.user_data.saved_searches import delete_saved_search

        delete_saved_search(self._user_data, saved_search)

    def add_tag(self, picture: IndexedPicture, tag: str) -> None:
        """State that a picture shows `tag`, which is a concept or any other words."""
        from semblant.user_data.tag_corrections import add_tag

        add_tag(self._user_data, picture, tag)

    def reject_tag(self, picture: IndexedPicture, tag: str) -> None:
        """State that a picture shows neither the concept `tag` nor any kind of it."""
        from semblant.user_data.tag_corrections import reject_tag

        reject_tag(self._user_data, picture, tag)

    def undo_tag_correction(self, picture: IndexedPicture, tag: str) -> None:
        """Undo `add_tag` or `reject_tag`."""
        from semblant.user_data.tag_corrections import undo_tag_correction

        undo_tag_correction(self._user_data, picture, tag)

    def list_tag_corrections(self) -> list[TagCorrection]:
        """List the added and the rejected tags of all pictures, by path."""
        from semblant.user_data.tag_corrections import list_tag_corrections

        return [] if is_sharded(self.path) else list_tag_corrections(self._user_data)
