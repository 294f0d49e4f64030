/* Turns the runtime's name for a method into one that reads like its C# source.
 *
 *   Shop.Cart`1[System.__Canon]            Add                  Shop.Cart<T>.Add
 *   Shop.Cart+Line                         .ctor                Shop.Cart.Line.ctor
 *   Shop.Cart+<PayAsync>d__3               MoveNext             Shop.Cart.PayAsync
 *   Shop.Cart+<>c__DisplayClass4_0         <Total>b__1          Shop.Cart.Total.lambda1
 *   Shop.Cart                              <Total>g__Tax|4_0    Shop.Cart.Total.Tax
 *   Program                                <Main>$              Program.Main
 *   dynamicClass                           IL_STUB_PInvoke      ILStub.PInvoke
 *
 * Numbers that the compiler counts across a type are dropped, so that editing one method does not
 * rename another. A lambda keeps its number within its own method. */
#ifndef DECODERS_DOTNET_NAMES_H
#define DECODERS_DOTNET_NAMES_H

#include <stddef.h>

/* Takes any clean text, and writes clean text. `capacity` includes the terminator. */
void dotnet_names_tidy(char *out, size_t capacity, const char *type, const char *method);

/* Likewise for a type alone. One that the compiler made is named after its method or its type. */
void dotnet_names_tidy_type(char *out, size_t capacity, const char *type);

#endif
