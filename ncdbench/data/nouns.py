"""The nouns that names are suggested from: WordNet's, as timm ships them, cut down to those that people use."""

from functools import cache

# WordNet's nouns for parts of the body and for kinds of people, many of which are slurs.
LEFT_OUT = (("n05218119", "n05604434"), ("n09483738", "n11408733"))
UNKIND = {"brassiere", "cock", "douche", "fetus", "lingerie", "mutant", "orphan", "redhead", "thong", "underwear"}
SHORTEST = 5  # letters. Most shorter nouns of ImageNet-12k are pieces of words, such as "ern"
# ImageNet has objects and species, but few scenes, documents and broad kinds. Short nouns follow.
EVERYDAY = """
    person, man, woman, child, boy, girl, baby, crowd, face, hand, portrait, selfie, party, wedding, concert, forest,
    sea, river, lake, desert, sunset, night sky, smoke, fire, lightning, fog, snow, cloud, sky, meadow, field, farm,
    vineyard, highway, street, road, city, village, skyscraper, house, tower, parking lot, construction site,
    living room, office, leaf, moss, mushroom, palm tree, cactus, pig, rooster, rhinoceros, dinosaur, seagull, raccoon,
    squirrel, chimpanzee, flamingo, ladybird, cockroach, crocodile, trousers, T-shirt, sneaker, handbag, sunglasses,
    necklace, earring, cake, aubergine, nectarine, kiwi fruit, cheese, juice carton, milk carton, smartphone,
    headphones, saxophone, pyramid, road sign, number plate, circuit board, solar panel, wind turbine, screenshot, text,
    handwriting, receipt, invoice, whiteboard, chart, diagram, map, painting, drawing, cartoon, logo, poster, barcode,
    graffiti, X-ray, aerial view, bag, bat, bear, bed, beer, bird, boat, book, bowl, box, bus, can, car, cat, coat,
    corn, cow, crab, crow, cup, deer, dog, doll, door, duck, egg, elk, fern, fish, flag, food, fox, frog, goat, gull,
    hat, hawk, lamp, lime, meat, milk, moon, moth, mug, nest, oak, owl, pear, pen, pine, plum, rat, rice, ring, rock,
    roof, rose, seal, ship, shoe, sign, sofa, soup, swan, tea, tent, toy, tree, van, wall, wasp, wine, wolf, worm
"""


@cache
def common_nouns() -> tuple[str, ...]:
    """ImageNet-1k's classes, and those of ImageNet-12k whose name is so common that it is one token of CLIP's."""
    from open_clip.tokenizer import SimpleTokenizer
    from timm.data import ImageNetInfo

    def first_names(subset: str) -> list[str]:
        info = ImageNetInfo(subset)
        keys = [key for key in info.label_names() if not any(low <= key <= high for low, high in LEFT_OUT)]
        return [info.label_name_to_description(key).partition(",")[0] for key in keys]

    tokenizer, nouns = SimpleTokenizer(), dict[str, str]()
    short = [name for name in first_names("imagenet-12k") if len(name) >= SHORTEST and len(tokenizer.encode(name)) == 1]
    for noun in (*map(str.strip, EVERYDAY.split(",")), *first_names("imagenet-1k"), *short):
        nouns.setdefault(noun.lower(), noun)
    return tuple(noun for key, noun in nouns.items() if key not in UNKIND)
