"""Measure searches for small objects by their names in nine languages, on held-out pictures."""

from statistics import fmean

from benchmarks.harness import Setup
from benchmarks.typed_queries import LabelledPictures, load_labels
from semblant import Library
from semblant.evaluation.metrics import Judged

LANGUAGES = "en de fr es it pt ru ja zh".split()
# Model-written. The English name is that of COCO's class.
_NAMES = """bottle,Flasche,bouteille,botella,bottiglia,garrafa,бутылка,ボトル,瓶子
cup,Tasse,tasse,taza,tazza,xícara,чашка,カップ,杯子
fork,Gabel,fourchette,tenedor,forchetta,garfo,вилка,フォーク,叉子
knife,Messer,couteau,cuchillo,coltello,faca,нож,ナイフ,刀
spoon,Löffel,cuillère,cuchara,cucchiaio,colher,ложка,スプーン,勺子
book,Buch,livre,libro,libro,livro,книга,本,书
clock,Uhr,horloge,reloj,orologio,relógio,часы,時計,时钟
tie,Krawatte,cravate,corbata,cravatta,gravata,галстук,ネクタイ,领带
backpack,Rucksack,sac à dos,mochila,zaino,mochila,рюкзак,リュック,背包
umbrella,Regenschirm,parapluie,paraguas,ombrello,guarda-chuva,зонт,傘,雨伞
remote,Fernbedienung,télécommande,mando a distancia,telecomando,comando,пульт,リモコン,遥控器
cell phone,Handy,téléphone portable,móvil,cellulare,celular,мобильный телефон,携帯電話,手机
traffic light,Ampel,feu de circulation,semáforo,semaforo,semáforo,светофор,信号機,红绿灯
bicycle,Fahrrad,vélo,bicicleta,bicicletta,bicicleta,велосипед,自転車,自行车
car,Auto,voiture,coche,macchina,carro,машина,車,汽车"""


def measure_names(library: Library, labels: LabelledPictures) -> dict[str, float]:
    """Return the mean F1 of the objects' names in each language."""
    scores_by_language: dict[str, list[float]] = {language: [] for language in LANGUAGES}
    for line in _NAMES.splitlines():
        names = line.split(",")
        expected = set(labels.counts_by_class[names[0]])
        for language, name in zip(LANGUAGES, names, strict=True):
            file_names = [hit.path.name for hit in library.search(name, limit=None)]
            labelled_names = [file_name for file_name in file_names if file_name in labels.names]
            scores_by_language[language].append(Judged.of(labelled_names, expected).f1())
    return {language: fmean(scores) for language, scores in scores_by_language.items()}


def run_suite(setup: Setup) -> None:
    """Print the mean F1 of each language, and of all but English."""
    library = setup.index_dataset(setup.data / "coco-fair/images")
    scores = measure_names(library, load_labels(setup.data / "coco-fair", id_parity=1))
    scores["all but en"] = fmean(scores[language] for language in LANGUAGES[1:])
    print()
    for language, score in scores.items():
        print(f"names of small objects, F1: {language:12}{score:6.3f}", flush=True)
