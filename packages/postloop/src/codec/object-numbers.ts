/** Up to this many objects, a scan finds a repeated one sooner than hashing does. */
const MAX_SCANNED = 32;

/** Numbers the objects of one message in the order met. It is built for the usual case, in which none recurs. */
export class ObjectNumbers {
  private readonly objects: object[] = [];
  private set: Set<object> | undefined;
  /** The numbers of the first `size` objects. It catches up only when an object recurs. */
  private numbers: Map<object, number> | undefined;

  get count(): number {
    return this.objects.length;
  }

  /** Returns the number of an object met before. A new one takes the next number, and the result is -1. */
  meet(object: object): number {
    const objects = this.objects;
    if (objects.length < MAX_SCANNED && this.set === undefined) {
      for (let i = 0; i < objects.length; i++) if (objects[i] === object) return i;
    } else if ((this.set ??= new Set(objects)).add(object).size === objects.length) {
      const numbers = (this.numbers ??= new Map());
      while (numbers.size < objects.length) numbers.set(objects[numbers.size], numbers.size);
      return numbers.get(object);
    }
    objects.push(object);
    return -1;
  }

  forgetFrom(number: number): void {
    for (const object of this.objects.splice(number)) {
      this.set?.delete(object);
      this.numbers?.delete(object);
    }
  }
}
